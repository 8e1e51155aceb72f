"""Logistic refits the slow way: one Newton solve on the raw columns for each row and label."""

import numpy as np
from scipy.special import log_softmax


def fit(X, y, weights, n_classes, C, intercept=True):
    """A function from rows to their log-probabilities under the penalised fit."""
    centre = np.median(X, axis=0) if intercept else 0.0

    def design(rows):
        return np.column_stack([rows - centre, np.ones(len(rows))]) if intercept else rows

    # Two classes have one logit; more have a full softmax, less its flat direction.
    contrasts = np.array([[0.0], [1.0]])
    if n_classes > 2:
        contrasts = np.linalg.svd(np.eye(n_classes) - 1 / n_classes)[0][:, :-1]
    A, shape = design(X), (n_classes - 1, X.shape[1] + intercept)
    ridge = np.tile(np.r_[np.full(X.shape[1], 1 / C), np.zeros(int(intercept))], shape[0])

    def log_proba(theta, A):
        return log_softmax(A @ theta.reshape(shape).T @ contrasts.T, axis=1)

    def value(theta):
        return ridge @ theta**2 / 2 - weights @ log_proba(theta, A)[np.arange(len(y)), y]

    theta, previous = np.zeros(ridge.size), np.inf
    for _ in range(1000):
        proba = np.exp(log_proba(theta, A))
        differences = contrasts[:, None] - contrasts[None]
        pulled = np.einsum("nk,nkm->nm", proba, differences[:, y].transpose(1, 0, 2))
        gradient = ((weights[:, None] * pulled).T @ A).ravel() + ridge * theta
        # A square root of the Hessian keeps the precision that collinear columns need.
        deviations = np.einsum("nj,kjm->nkm", proba, differences)
        deviations *= np.sqrt(weights[:, None] * proba)[:, :, None]
        root = np.einsum("nkm,nd->nkmd", deviations, A).reshape(-1, theta.size)
        root = np.vstack([root, np.diag(np.sqrt(ridge))])
        scale = np.linalg.norm(root, axis=0) + 1e-100
        triangle = np.linalg.qr(np.vstack([root / scale, 1e-13 * np.eye(theta.size)]), mode="r")
        step = -np.linalg.solve(triangle, np.linalg.solve(triangle.T, gradient / scale)) / scale
        decrement, before = -gradient @ step, value(theta)
        while not value(theta + step) <= before * (1 + 1e-13) + 1e-15:
            step /= 2
        theta = theta + step
        if decrement < 1e-18 or 0.9 * previous < decrement < 1e-12:  # or rounding has taken over
            break
        previous = decrement
    return lambda rows: log_proba(theta, design(rows))


def refit(X, y, weights, n_classes, C, row, label, train_weight=1.0, intercept=True):
    all_weights = np.r_[weights, 1 / train_weight]
    return fit(np.vstack([X, row]), np.r_[y, label], all_weights, n_classes, C, intercept)


def genie(X, y, new, *, C, train_weight=1.0, weights=None, n_classes=None, intercept=True):
    n_classes = n_classes or y.max() + 1
    weights = np.ones(len(y)) if weights is None else weights
    table = np.empty((len(new), n_classes))
    for i, label in np.ndindex(table.shape):
        model = refit(X, y, weights, n_classes, C, new[i], label, train_weight, intercept)
        table[i, label] = np.exp(model(new[i : i + 1])[0, label])
    return table


def left_out_genie(X, y, rows, *, weights=None, **options):
    weights = np.ones(len(y)) if weights is None else weights
    tables = []
    for row in rows:
        rest = np.arange(len(y)) != row
        options |= {"weights": weights[rest], "n_classes": y.max() + 1}
        tables.append(genie(X[rest], y[rest], X[[row]], **options))
    return np.vstack(tables)


def p_values(X, y, new, *, C, per_class=False):
    table = np.empty((len(new), y.max() + 1))
    for i, label in np.ndindex(table.shape):
        model = refit(X, y, np.ones(len(y)), table.shape[1], C, new[i], label)
        labels = np.r_[y, label]
        losses = -model(np.vstack([X, new[i]]))[np.arange(len(labels)), labels]
        peers = losses[labels == label] if per_class else losses
        table[i, label] = np.mean(peers >= losses[-1] * (1 - 1e-9))
    return table


def awkward_problem(seed):
    """Training rows, labels, new rows and options, mixing everything that strains a solver."""
    rng = np.random.default_rng(seed)
    n_classes = rng.choice([2, 2, 3, 4])
    n_rows, width = rng.choice([8, 20, 60, 300]), rng.choice([1, 2, 5, 12, 25])
    X = rng.standard_normal((n_rows + 4, width))
    if rng.random() < 0.3:
        X[:, 0] = rng.random(len(X)) < 0.15
    if rng.random() < 0.2:
        X = np.exp(X)
    logits = rng.choice([0.3, 2, 6, 50]) * X @ rng.standard_normal((width, n_classes))
    y = (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)[:n_rows]
    if rng.random() < 0.25:
        y[y == n_classes - 1] = 0  # leaves that class one row
    y[:n_classes] = np.arange(n_classes)
    if rng.random() < 0.3:
        X = np.column_stack([X, 2 * X[:, 0], np.full(len(X), 0.1)])
    X[-1] *= rng.choice([3, 30, 1e3, 1e6])
    X[-2, -1] += rng.choice([0, 1, 10])
    if rng.random() < 0.4:
        X = (X + rng.choice([0, 100])) * 10.0 ** rng.integers(-3, 4, X.shape[1])
    options = {
        "C": 10.0 ** rng.choice([-4, -2, 0, 0, 1, 2, 4, 6]),
        "train_weight": rng.choice([0.01, 0.5, 1, 1, 1, 4, 100]),
        "weights": rng.uniform(0.2, 3, n_rows) if rng.random() < 0.2 else None,
    }
    return X[:n_rows], y, X[n_rows:], options
