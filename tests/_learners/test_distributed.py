"""`assess` on Dask input, on a cluster of worker processes."""

import datetime as dt
import os
import signal
import time
from collections import Counter
from pathlib import Path

import dask.array as da
import dask.bag
import dask.dataframe as dd
import joblib
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.compose import make_column_transformer
from sklearn.exceptions import ConvergenceWarning
from sklearn.impute import SimpleImputer
from sklearn.naive_bayes import GaussianNB, MultinomialNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from pnml import PNMLClassifier, PNMLRegressor, TwiceUniversalClassifier, assess
from pnml.models import Genie, Kernel, LogisticRegion, Model, Multinomial, Refits, Threshold
from tests.dask_cluster import local_cluster

RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.normal(size=(60, 2)), columns=["dose", "age"])
TARGET = X["dose"].to_numpy() + RNG.normal(size=60)
LABELS = np.where(TARGET > 0, "high", "low")
NEW = pd.DataFrame(RNG.normal(size=(24, 2)), columns=X.columns, index=pd.Index(range(0, 72, 3)))


@pytest.fixture(scope="module")
def client():
    with local_cluster() as client:
        yield client


def assert_lazy_equals_local(estimator, lazy_rows, rows, **options):
    lazy, expected = assess(estimator, lazy_rows), assess(estimator, rows).to_frame()
    assert isinstance(lazy, dd.DataFrame)
    pd.testing.assert_series_equal(lazy.dtypes, expected.dtypes)
    pd.testing.assert_frame_equal(lazy.compute(**options), expected, atol=1e-6)
    return lazy


def note(folder, event):
    with (Path(folder) / event).open("a") as log:
        print(os.getpid(), file=log)


def noted(folder, event):
    """How often each process noted the event."""
    log = Path(folder) / event
    return Counter(map(int, log.read_text().split() if log.exists() else []))


def wait_until(condition):
    deadline = time.monotonic() + 300
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


class Witness(TransformerMixin, BaseEstimator):
    """Notes which processes unpickle it, and which use it. Waits until two have."""

    def __init__(self, folder=None, hold=False):
        self.folder = folder
        self.hold = hold

    def __setstate__(self, state):
        vars(self).update(state)
        note(self.folder, "arrived")

    def fit(self, X, y):
        return self

    def transform(self, X):
        if self.folder is not None:
            note(self.folder, "worked")
            wait_until(lambda: len(noted(self.folder, "worked")) >= 2)
            wait_until(lambda: not self.hold or noted(self.folder, "released"))
        return X


class WitnessedBayes(GaussianNB):
    def __init__(self, folder):
        super().__init__()
        self.folder = folder

    def fit(self, X, y):
        note(self.folder, "fitted")
        return super().fit(X, y)


class Unconverged(Model, Genie):
    def make_genie(self, training):
        return self

    def refit(self, X, train_weight):
        return Refits(log_genie=np.full((len(X), 2), -0.6), converged=X > -1)


def witnessed(folder, **options):
    """A fitted Pipeline with a `Witness`, and its answers for NEW."""
    pipeline = make_pipeline(Witness(), PNMLRegressor()).fit(X, TARGET)
    expected = assess(pipeline, NEW).to_frame()
    return pipeline.set_params(witness=Witness(folder, **options)), expected


@pytest.mark.parametrize(
    "estimator",
    [
        PNMLClassifier(n_jobs=2, progress=True),
        PNMLClassifier(LogisticRegion()),
        PNMLClassifier(GaussianNB()),
        TwiceUniversalClassifier([Multinomial(), Threshold(column=0)]),
        PNMLRegressor(Kernel()),
    ],
    ids=repr,
)
def test_a_frame_gives_the_local_answers(client, estimator):
    estimator.fit(X, TARGET if isinstance(estimator, PNMLRegressor) else LABELS)
    rows = dd.from_pandas(NEW, npartitions=3)
    assert assert_lazy_equals_local(estimator, rows, NEW).divisions == rows.divisions


def test_a_pipeline_on_parquet_with_text_and_gaps(client, tmp_path):
    def raw(frame):
        site = np.resize(np.array(["a", "b", np.nan], dtype=object), len(frame))
        return frame.assign(site=site, age=frame["age"].where(frame["age"] < 1))

    encoder = make_column_transformer(
        (OneHotEncoder(), ["site"]), (SimpleImputer(), ["dose", "age"])
    )
    pipeline = make_pipeline(encoder, PNMLRegressor()).fit(raw(X), TARGET)
    new = raw(NEW).rename_axis("patient")
    new[:10].to_parquet(tmp_path / "0.parquet", index=True)
    new[10:].to_parquet(tmp_path / "1.parquet", index=True)
    assert_lazy_equals_local(pipeline, dd.read_parquet(tmp_path), new)


@pytest.mark.parametrize("query", ["index < 9 or index > 60", "index > 30", "dose > 99"])
def test_empty_partitions(client, query):
    estimator = PNMLClassifier(Threshold(column=0)).fit(X, LABELS)
    lazy = assess(estimator, dd.from_pandas(NEW, npartitions=6).query(query))
    expected = estimator.assess(NEW).to_frame().loc[NEW.query(query).index]
    pd.testing.assert_frame_equal(lazy.compute(), expected, check_index_type=False)


@pytest.mark.parametrize("chunks", [(24, 2), (5, 1), ((0, 10, 0, 13, 1, 0), 2)])
def test_the_rows_of_an_array_are_numbered_throughout(client, chunks):
    estimator, rows = PNMLRegressor().fit(X.to_numpy(), TARGET), NEW.to_numpy()
    lazy = assert_lazy_equals_local(estimator, da.from_array(rows, chunks), rows)
    assert lazy.loc[9:11].compute().index.tolist() == [9, 10, 11]


@pytest.mark.parametrize("labels", [["no", "yes"], [dt.date(2020, 1, 1), dt.date(2021, 1, 1)]])
def test_labels_keep_their_type(client, labels):
    y, rows = np.array(labels)[(TARGET > 0).astype(int)], NEW.to_numpy()
    estimator = PNMLClassifier(Threshold(column=0)).fit(X.to_numpy(), y)
    assert_lazy_equals_local(estimator, da.from_array(rows, (12, 2)), rows)
    assert_lazy_equals_local(estimator.fit(X, y), dd.from_pandas(NEW, 2), NEW)


def test_arrays_of_unknown_length_or_none(client):
    estimator, rows = PNMLRegressor().fit(X.to_numpy(), TARGET), NEW.to_numpy()
    lazy_rows, kept = da.from_array(rows, (4, 2)), (np.arange(24) % 9 > 4)
    assert_lazy_equals_local(estimator, lazy_rows[da.from_array(kept, 4)], rows[kept])
    assert assess(estimator, lazy_rows[:0]).compute().shape == (0, 3)


def test_vectors_and_sparse_blocks(client):
    threshold = PNMLClassifier(Threshold()).fit(X["dose"], LABELS)
    assert_lazy_equals_local(threshold, dd.from_pandas(NEW["dose"], 2), NEW["dose"])
    vector = NEW["dose"].to_numpy()
    assert_lazy_equals_local(threshold, da.from_array(vector, 7), vector)
    counts = PNMLClassifier(MultinomialNB()).fit(sparse.csr_array(abs(X)), LABELS)
    rows = abs(NEW.to_numpy()[:4])
    blocks = da.from_array(rows, (2, 2)).map_blocks(sparse.csr_array)
    assert_lazy_equals_local(counts, blocks, sparse.csr_array(rows))


def test_no_cluster_is_needed():
    estimator = PNMLRegressor().fit(X, TARGET)
    assert_lazy_equals_local(estimator, dd.from_pandas(NEW, 4), NEW, scheduler="threads")


def test_nothing_is_read_before_compute_and_errors_come_back(client):
    estimator = PNMLRegressor().fit(X, TARGET)
    lazy = assess(estimator, dd.from_pandas(NEW.assign(dose=np.nan), 2))
    with pytest.raises(ValueError, match="contains NaN"):
        lazy.compute()


def test_a_later_fit_does_not_change_a_lazy_result(client):
    pipeline = make_pipeline(SimpleImputer(), PNMLRegressor()).fit(X, TARGET)
    expected, lazy = assess(pipeline, NEW).to_frame(), assess(pipeline, dd.from_pandas(NEW, 2))
    pipeline.fit(X, -TARGET)
    pd.testing.assert_frame_equal(lazy.compute(), expected)


def test_other_dask_collections_are_refused():
    with pytest.raises(TypeError, match="Dask frame or array, not a Bag"):
        assess(PNMLRegressor().fit(X, TARGET), dask.bag.from_sequence([[1, 2]]))


def test_a_failure_to_converge_reaches_the_client(client, recwarn):
    estimator = PNMLClassifier(Unconverged()).fit(X, LABELS)
    assess(estimator, dd.from_pandas(NEW, 1)).compute()
    wait_until(lambda: len(recwarn))
    count = (NEW <= -1).any(axis=1).sum()
    assert f"refits of {count} rows" in str(recwarn.pop(ConvergenceWarning).message)


@pytest.mark.parametrize("as_array", [False, True])
def test_the_state_reaches_each_worker_once(client, tmp_path, as_array):
    pipeline, expected = witnessed(tmp_path)
    rows = dd.from_pandas(NEW, npartitions=12)
    if as_array:
        pipeline[-1].fit(X.to_numpy(), TARGET)
        rows = da.from_array(NEW.to_numpy(), (2, 2))
    np.testing.assert_allclose(assess(pipeline, rows).compute(), expected)
    assert noted(tmp_path, "worked").total() == 12
    assert noted(tmp_path, "arrived") == Counter(client.run(os.getpid).values())


def test_refits_of_any_classifier_spread_through_joblib(client, tmp_path):
    expected = PNMLClassifier(GaussianNB()).fit(X, LABELS).assess(NEW)
    estimator = PNMLClassifier(WitnessedBayes(tmp_path), n_jobs=-1).fit(X, LABELS)
    with joblib.parallel_config(backend="dask"):
        assessment = estimator.assess(NEW)
    np.testing.assert_array_equal(assessment.log_genie, expected.log_genie)
    fits = noted(tmp_path, "fitted")
    assert sum(fits[worker] for worker in client.run(os.getpid).values()) >= 2 * len(NEW)


def test_killing_the_workers_mid_run_loses_no_row(client, tmp_path):
    pipeline, expected = witnessed(tmp_path, hold=True)
    workers = set(client.run(os.getpid).values())
    result = client.compute(assess(pipeline, dd.from_pandas(NEW, npartitions=12)))
    wait_until(lambda: noted(tmp_path, "worked").keys() == workers)
    # Both, so that no copy of the state survives either. Their nannies start new ones.
    for worker in workers:
        os.kill(worker, getattr(signal, "SIGKILL", signal.SIGTERM))
    note(tmp_path, "released")
    pd.testing.assert_frame_equal(result.result(timeout=300), expected)
    assert noted(tmp_path, "worked").keys() > workers
    client.wait_for_workers(2)
