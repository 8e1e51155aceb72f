"""Training sets and new rows for the solver's benchmarks: (X, y, new, rows to time the loop on)."""

import numpy as np
from scipy import sparse
from sklearn import datasets
from sklearn.feature_extraction.text import TfidfTransformer, TfidfVectorizer
from sklearn.preprocessing import StandardScaler


def _split(X, y, n_train, n_timed, *, standardise=False):
    order = np.random.default_rng(0).permutation(len(y))
    train, new = X[order[:n_train]], X[order[n_train:]]
    if standardise:
        scaler = StandardScaler().fit(train)
        train, new = scaler.transform(train), scaler.transform(new)
    return train, y[order[:n_train]], new, n_timed


def synthetic(n_train, width, n_classes, n_new, n_timed):
    X, y = datasets.make_classification(
        n_train + n_new,
        width,
        n_informative=min(width // 2, 50),
        n_classes=n_classes,
        random_state=0,
    )
    return _split(X, y, n_train, n_timed)


def _digits():
    X, y = datasets.load_digits(return_X_y=True)
    return _split(X / 16, y, 1200, 2)


def _text():
    """TF-IDF of documents of about 150 words, drawn from 20 topics over a Zipf vocabulary."""
    rng = np.random.default_rng(0)
    n_documents, n_words, n_topics = 10_400, 50_000, 20
    topics = rng.gamma(0.5, size=(n_topics, n_words)) / np.arange(10, n_words + 10)
    topic = rng.integers(n_topics, size=n_documents)
    documents = np.repeat(np.arange(n_documents), rng.poisson(150, n_documents))
    # Half of a document's words stray to other topics.
    strays = rng.random(len(documents)) < 0.5
    sources = np.where(strays, rng.integers(n_topics, size=len(documents)), topic[documents])
    words = np.empty_like(documents)
    for source, frequencies in enumerate(topics):
        chosen = sources == source
        words[chosen] = rng.choice(n_words, chosen.sum(), p=frequencies / frequencies.sum())
    counts = sparse.csr_matrix((np.ones(len(words)), (documents, words)), (n_documents, n_words))
    y = (topic % 2) ^ (rng.random(n_documents) < 0.05)
    return _split(TfidfTransformer().fit_transform(counts), y, 10_000, 3)


def _newsgroups():
    """Real posts, many of which quote each other. Alternate groups make the two classes."""
    from benchmarks.network_data import whole_corpus  # late, because it loads PyTorch

    posts = whole_corpus("newsgroups").sample(10_400, random_state=0)
    X = TfidfVectorizer(max_features=50_000).fit_transform(posts["Text"])
    return _split(X, np.unique(posts["Category"], return_inverse=True)[1] % 2, 10_000, 6)


MAIN = {
    "cancer": lambda: _split(
        *datasets.load_breast_cancer(return_X_y=True), 400, 40, standardise=True
    ),
    "wine": lambda: _split(*datasets.load_wine(return_X_y=True), 100, 30, standardise=True),
    "digits": _digits,
    "medium": lambda: synthetic(10_000, 50, 5, 1000, 6),
    "classes": lambda: synthetic(5000, 50, 50, 20, 1),
}
SHAPES = {
    "large": lambda: synthetic(100_000, 100, 2, 2000, 4),
    "wide": lambda: synthetic(200, 20_000, 5, 200, 1),
    "text": _text,
    "newsgroups": _newsgroups,
}
ALL = MAIN | SHAPES
