"""Slicing, progress and interruption, seen through a model that only records its calls."""

import signal
import threading
import time
import tracemalloc
from dataclasses import dataclass

import numpy as np
import pytest
from joblib import parallel_config
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import config_context, get_config
from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import ThreadpoolController

from pnml import Assessment, PNMLClassifier, PNMLRegressor
from pnml.models import Genie, Model, Refits

ROWS = np.arange(1.0, 201)[:, None]


@dataclass(frozen=True, kw_only=True, eq=False)
class EchoAssessment(Assessment):
    echo: np.ndarray


@dataclass(frozen=True, kw_only=True, eq=False)
class EchoRefits(Refits):
    _assessment_type = EchoAssessment
    echo: np.ndarray


class EchoGenie(Genie):
    def __init__(self, training):
        self.calls, self.total, self.during = [], training.X.sum(), lambda X: None

    def refit(self, X, train_weight):
        self.calls.append(len(X))
        self.during(X)
        converged = np.repeat(X[:, :1] >= 0, 2, axis=1)
        return EchoRefits(np.log(np.full((len(X), 2), 0.5)), converged, echo=X[:, 0] + self.total)


class Echo(Model):
    def make_genie(self, training):
        return EchoGenie(training)


def fitted(**options):
    return PNMLClassifier(Echo(), **options).fit([[-1.0], [1.0]], [0, 1])


@pytest.fixture(autouse=True)
def ten_rows_of_memory():
    with config_context(working_memory=10 / 1024):
        yield


@pytest.mark.parametrize(("n_jobs", "longest"), [(None, 10), (2, 5)])
def test_workers_share_the_budget_and_extra_results_stay_in_order(n_jobs, longest):
    classifier = fitted(n_jobs=n_jobs)
    found = classifier.assess(ROWS)
    assert max(classifier._genie.calls) == longest
    assert isinstance(found, EchoAssessment)
    assert_array_equal(found.echo, ROWS[:, 0])


@pytest.mark.parametrize("n_rows", [2, 3, 11, 37])
@pytest.mark.parametrize("n_jobs", [2, 3, 8])
def test_any_number_of_rows_and_workers(n_rows, n_jobs):
    classifier = fitted(n_jobs=n_jobs)
    assert_array_equal(classifier.assess(ROWS[:n_rows]).echo, ROWS[:n_rows, 0])
    assert sum(classifier._genie.calls) == n_rows
    assert min(classifier._genie.calls) > 0


def test_threads_run_together_share_sorted_rows_and_hold_blas_to_one():
    together, totals, blas_threads = threading.Barrier(2, timeout=60), [], set()

    def note(X):
        together.wait()
        totals.append(X.sum())
        blas_threads.update(pool["num_threads"] for pool in blas.info())

    classifier, blas = fitted(n_jobs=2), ThreadpoolController().select(user_api="blas")
    classifier._genie.during = note
    with blas.limit(limits=2), config_context(working_memory=1):
        classifier.assess(ROWS)
        assert {pool["num_threads"] for pool in blas.info()} <= {2}
    assert blas_threads <= {1}
    assert sorted(totals) == [10_000, 10_100]


def test_threads_keep_the_callers_configuration():
    classifier, seen = fitted(n_jobs=2), set()
    classifier._genie.during = lambda X: seen.add(get_config()["transform_output"])
    with config_context(transform_output="pandas"):
        classifier.assess(ROWS)
    assert seen == {"pandas"}


def test_an_error_in_a_thread_reaches_the_caller():
    classifier = fitted(n_jobs=2)
    classifier._genie.during = lambda X: 1 / (20 not in X)
    with pytest.raises(ZeroDivisionError):
        classifier.assess(ROWS)


def test_leave_one_out_needs_nothing_more_from_a_model():
    found = PNMLClassifier(Echo()).fit(ROWS, np.arange(200) % 2).assess_loo()
    assert_allclose(found.echo, ROWS.sum())  # each row plus all the others


def test_new_rows_are_never_copied_whole():
    rows = np.ones((2000, 1000), dtype=np.float32)
    classifier = PNMLClassifier(Echo()).fit(rows[:2], [0, 1])
    tracemalloc.start()
    classifier.assess(rows)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < rows.nbytes / 8


def test_one_warning_names_the_rows_that_did_not_converge():
    rows = ROWS.copy()
    rows[[3, 150]] = -1
    with pytest.warns(ConvergenceWarning, match="4 of 400 refits .* positions 3, 150;") as caught:
        fitted().predict(rows)
    assert [entry.filename for entry in caught] == [__file__]


def test_progress_goes_to_standard_error(capsys):
    fitted().assess(ROWS)
    assert capsys.readouterr() == ("", "")
    fitted(progress=True).assess(ROWS)
    output, errors = capsys.readouterr()
    assert not output
    assert "100%" in errors


@pytest.mark.parametrize("n_jobs", [None, 2])
def test_ctrl_c_stops_the_work_and_spoils_nothing(n_jobs):
    def interrupt(X):
        time.sleep(0.02)
        if 20 in X:
            signal.raise_signal(signal.SIGINT)

    classifier = fitted(n_jobs=n_jobs, progress=True)
    classifier._genie.during = interrupt
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            classifier.assess(np.arange(2000.0)[:, None])
    finally:
        signal.signal(signal.SIGINT, previous)
    assert sum(classifier._genie.calls) < 2000
    classifier._genie.during = lambda X: None
    assert_array_equal(classifier.assess(ROWS).echo, ROWS[:, 0])


def test_a_table_of_the_wrong_shape_is_not_broadcast():
    classifier = fitted()
    classifier._genie.refit = lambda X, train_weight: Refits(np.zeros((1, 2)))
    with pytest.raises(ValueError, match=r"table of shape \(1, 2\)"):
        classifier.assess(ROWS)


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        (lambda shape: Refits(np.full(shape, 0.6)), "0.6 in log_genie.*return their logarithms"),
        (lambda shape: Refits(np.full(shape, np.nan)), "nan in log_genie"),
        (lambda shape: np.zeros(shape), "must return Refits"),
        (lambda shape: Refits(np.zeros(shape).tolist()), "NumPy array of numbers"),
        (lambda shape: Refits(np.zeros(shape), np.ones(shape[0], bool)), "for converged"),
    ],
)
@pytest.mark.parametrize("call", ["assess", "assess_loo"])
def test_a_genie_that_returns_no_log_probabilities_is_refused(answer, message, call):
    class Careless(Model, Genie):
        def make_genie(self, training):
            return self

        def refit(self, X, train_weight):
            return answer((len(X), 2))

    X = np.arange(4.0)[:, None]
    classifier = PNMLClassifier(Careless()).fit(X, [0, 1, 0, 1])
    with pytest.raises((ValueError, TypeError), match=message):
        classifier.assess(X) if call == "assess" else classifier.assess_loo()


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_joblibs_multiprocessing_backend_gives_the_same_answers():
    X, y = np.random.default_rng(0).normal(size=(30, 2)), np.arange(30) % 2
    classifier, regressor = PNMLClassifier(n_jobs=2).fit(X, y), PNMLRegressor(n_jobs=2).fit(X, y)

    def answers():
        of_classes = classifier.assess(X).proba, classifier.assess_loo().proba
        return np.c_[*of_classes, classifier.predict_set(X), regressor.predict_interval(X)]

    expected = answers()
    with parallel_config("multiprocessing"):
        np.testing.assert_allclose(answers(), expected, atol=1e-6)
