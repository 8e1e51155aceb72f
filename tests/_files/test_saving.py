import datetime as dt
import io
import json
import pickle
import zipfile
from contextlib import suppress
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn.exceptions import NotFittedError
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from pnml import PNMLClassifier, PNMLRegressor, TwiceUniversalClassifier, load, models, save
from pnml._files.saved import archive as saving
from pnml.models import Kernel, Linear, Logistic, Multinomial, Submodel, Threshold
from pnml.models._names import CLASSIFICATION_MODELS, REGRESSION_MODELS

RNG = np.random.default_rng(0)
X = pd.DataFrame({"dose": RNG.normal(size=40)}, index=[f"row {i}" for i in range(40)])
TARGET = X["dose"].to_numpy() + RNG.normal(size=40)
CODES = (TARGET > 0).astype(int)
NEW = pd.DataFrame({"dose": [-1.0, 0.2, 6.0]})


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model #1.pnml"


@pytest.fixture
def saved(path):
    save(PNMLRegressor().fit(X[:4], TARGET[:4]), path)
    return path


def reloaded(estimator, path):
    save(estimator, path)
    return load(path)


def assert_same(loaded, original, new=NEW):
    assert type(loaded) is type(original)
    assert repr(loaded) == repr(original)
    for answer in (lambda e: e.assess(new), lambda e: e.assess_loo()):
        pd.testing.assert_frame_equal(
            answer(loaded).to_frame(), answer(original).to_frame(), check_exact=True
        )


def rewrite(path, edit_header=None, **members):
    """Change a saved file and keep it a sound archive."""
    with zipfile.ZipFile(path) as archive:
        contents = {name: archive.read(name) for name in archive.namelist()} | members
    if edit_header:
        header = json.loads(contents["pnml.json"])
        edit_header(header)
        contents["pnml.json"] = json.dumps(header)
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in contents.items():
            archive.writestr(name, data)


def state_of(header):
    return header["estimator"]["$estimator"][2]


@pytest.mark.parametrize("name", CLASSIFICATION_MODELS + REGRESSION_MODELS)
@pytest.mark.filterwarnings("ignore:.*Raise max_count")
def test_every_model_answers_as_before(name, path):
    kind, y = (PNMLRegressor, TARGET) if name in REGRESSION_MODELS else (PNMLClassifier, CODES)
    y = np.arange(40) % 4 if name == "Poisson" else y
    estimator = kind(getattr(models, name)(), train_weight=1.0).fit(X, y, np.arange(40) % 3)
    assert_same(reloaded(estimator, path), estimator)


def test_every_public_model_that_wraps_nothing_can_be_saved():
    interface = {"GLM", "Likelihood", "Genie", "Model", "Refits", "TrainingSet", "Submodel"}
    assert set(models.__all__) - interface == {*CLASSIFICATION_MODELS, *REGRESSION_MODELS}


def test_twice_universal(path):
    members = [Multinomial(), Threshold(), Logistic(C=np.inf)]
    estimator = TwiceUniversalClassifier(members, train_weight=2.0).fit(X, CODES)
    assert_same(reloaded(estimator, path), estimator)


@pytest.mark.parametrize(
    "labels",
    [
        np.array([False, True]),
        np.array([-1.0, 2.0]),
        np.array([3, 200], dtype=np.uint8),
        np.array(["007", "né\n"]),
        np.array([b"a", b"\xff"]),
        np.array(["2020-01-01", "2021-01-01"], dtype="M8[D]"),
        pd.array(["no", "yes"], dtype="string"),
        pd.Categorical(["low", "high"]),
        pd.cut([1, 9], 2),
        pd.to_datetime(["2020-01-01", "2020-07-01"]).tz_localize("Europe/Paris"),
        np.array([dt.date(2020, 1, 1), dt.date(2021, 1, 1)]),
        np.array([Decimal("1.0"), Decimal("2.5")]),
        np.array([2**70, 2**71]),
        np.fromiter([("a", 1), ("b", 0)], dtype=object),
    ],
    ids=lambda labels: f"{labels.dtype}-{type(labels[0]).__name__}",
)
def test_labels_of_any_type(labels, path):
    estimator = PNMLClassifier(Threshold(), classes=labels).fit(X, labels[CODES])
    loaded = reloaded(estimator, path)
    np.testing.assert_array_equal(loaded.classes_, estimator.classes_, strict=True)
    assert list(map(repr, loaded.classes_)) == list(map(repr, estimator.classes_))
    assert_same(loaded, estimator)


@pytest.mark.parametrize("container", [np.asarray, pl.from_pandas, sparse.csr_matrix])
def test_other_containers(container, path):
    estimator = PNMLClassifier().fit(container(X), CODES)
    assert_same(reloaded(estimator, path), estimator, container(NEW))


def test_column_names_are_still_checked(path):
    loaded = reloaded(PNMLRegressor().fit(X, TARGET), path)
    with pytest.raises(ValueError, match="feature names"):
        loaded.predict(NEW.rename(columns={"dose": "age"}))


def test_parameters_changed_after_the_fit_act_as_they_did(path):
    classifier = PNMLClassifier(Logistic(C=0.1)).fit(X, CODES)
    assert_same(reloaded(classifier.set_params(model__C=9, train_weight=4), path), classifier)
    regressor = PNMLRegressor(Kernel(0.1)).fit(X, TARGET)
    assert_same(reloaded(regressor.set_params(model__alpha=9, train_weight=4), path), regressor)


def test_tuning_is_stored_and_not_repeated(path, monkeypatch):
    estimator = PNMLRegressor(Linear(alpha=None)).fit(X, TARGET)
    save(estimator, path)
    monkeypatch.setattr("pnml._solvers.ridge.spectrum._GRID", np.array([123.0]))
    assert_same(load(path), estimator)


def test_saving_again_gives_the_same_bytes(saved, tmp_path):
    save(load(saved), tmp_path / "again")
    assert (tmp_path / "again").read_bytes() == saved.read_bytes()


def test_the_record_of_columns_travels_with_the_model(saved):
    estimator, columns = saving.load_with_columns(saved)
    assert columns is None
    record = {"columns": ({"name": "$dose", "categories": ("a",)},), "target": None}
    saving.save_with_columns(estimator, saved, record)
    assert saving.load_with_columns(saved)[1] == record


def test_the_file_needs_only_json_and_numpy_to_read(saved):
    with np.load(saved, allow_pickle=False) as archive:
        (name,) = state_of(json.loads(archive["pnml.json"]))["X"]["$array"]
        np.testing.assert_array_equal(archive[name], X[:4])


class Mine(Multinomial):
    pass


@pytest.mark.parametrize(
    ("estimator", "culprit"),
    [
        (PNMLClassifier(GaussianNB()), "GaussianNB"),
        (PNMLClassifier(Submodel(GaussianNB(), n_refits=2)), "Submodel"),
        (PNMLClassifier(Mine()), "Mine"),
        (TwiceUniversalClassifier([Multinomial(), GaussianNB()]), "GaussianNB"),
        (make_pipeline(StandardScaler(), PNMLClassifier(Multinomial())), "Pipeline"),
    ],
)
def test_other_peoples_code_is_sent_to_skops(estimator, culprit, saved):
    before = saved.read_bytes()
    with pytest.raises(ValueError, match=f"cannot store {culprit}.*skops"):
        save(estimator.fit(X, CODES), saved)
    assert saved.read_bytes() == before


def test_only_a_fitted_estimator_is_saved(path):
    with pytest.raises(NotFittedError):
        save(PNMLRegressor(), path)
    for wrong in (Linear(), PNMLRegressor, str(path)):
        with pytest.raises(TypeError, match="must be a fitted pnml estimator"):
            save(wrong, path)
    assert not path.exists()


def test_an_interrupted_save_leaves_the_earlier_file(saved, monkeypatch):
    def interrupt(*args, **options):
        raise KeyboardInterrupt

    before = saved.read_bytes()
    monkeypatch.setattr(np.lib.format, "write_array", interrupt)
    with pytest.raises(KeyboardInterrupt):
        save(PNMLRegressor().fit(X, TARGET), saved)
    assert saved.read_bytes() == before
    assert list(saved.parent.iterdir()) == [saved]


def test_foreign_files(path):
    other_archive = io.BytesIO()
    np.savez(other_archive, X=np.eye(2))
    for content in (b"", b"a,b\n1,2\n", pickle.dumps(PNMLRegressor()), other_archive.getvalue()):
        path.write_bytes(content)
        assert not saving.is_saved_model(path)
        with pytest.raises(ValueError, match=r"model #1\.pnml is not a saved pnml model"):
            load(path)


def test_a_missing_file(path):
    assert not saving.is_saved_model(path)
    assert not saving.is_saved_model(path.parent)
    with pytest.raises(FileNotFoundError):
        load(path)


def test_a_truncated_file_is_called_damaged(saved):
    whole = saved.read_bytes()
    for length in range(40, len(whole), 37):
        saved.write_bytes(whole[:length])
        assert saving.is_saved_model(saved)
        with pytest.raises(ValueError, match="damaged or incomplete"):
            load(saved)


def test_no_changed_byte_changes_an_answer(saved):
    whole, expected, loads = saved.read_bytes(), load(saved).predict(NEW), []
    for position in range(0, len(whole), 3):
        damaged = bytearray(whole)
        damaged[position] ^= 1 << position % 8
        saved.write_bytes(damaged)
        with suppress(ValueError):
            loads.append(load(saved))
    assert 0 < len(loads) < len(whole) / 6  # dates and the like do not matter
    for loaded in loads:
        np.testing.assert_array_equal(loaded.predict(NEW), expected)


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        (lambda h: h.update(format=3, estimator="anything"), "format 3"),
        (lambda h: state_of(h).update(y={"$tensor": []}), "'tensor'"),
        (lambda h: state_of(h).update(model={"$model": ["Spline", {}]}), "'Spline'"),
        (lambda h: state_of(h)["model"]["$model"][1].update(l1_ratio=0.5), "'l1_ratio'"),
        # Public, and beside the estimators, but in no table.
        (lambda h: h.update(estimator={"$estimator": ["save", {}, {}]}), "'save'"),
    ],
)
def test_a_file_from_a_later_release_asks_for_an_upgrade(saved, edit, cause):
    rewrite(saved, lambda header: (edit(header), header.update(written_by="9.1")))
    with pytest.raises(ValueError, match=f"written by pnml 9.1 and uses .*{cause}.*Upgrade"):
        load(saved)


@pytest.mark.parametrize(
    "edit",
    [
        lambda h: h.update(format="1"),
        lambda h: h.update(estimator=3),
        lambda h: state_of(h).pop("y"),
        lambda h: state_of(h).update(y=[1.0]),
        lambda h: state_of(h).update(y={"$array": ["absent.npy"]}),
        lambda h: state_of(h)["model"]["$model"][1].update(alpha=-1),
    ],
)
def test_a_sound_archive_of_nonsense_is_called_damaged(saved, edit):
    rewrite(saved, edit)
    with pytest.raises(ValueError, match="damaged"):
        load(saved)


def test_a_pickled_array_is_not_unpickled(saved):
    member = io.BytesIO()
    np.save(member, TARGET[:4].astype(object), allow_pickle=True)
    rewrite(saved, lambda h: state_of(h).update(y={"$array": ["y"]}), y=member.getvalue())
    with pytest.raises(ValueError, match=r"damaged.*allow_pickle=False"):
        load(saved)


def test_the_limit_is_on_unpacked_size(saved):
    rewrite(saved, padding=bytes(2**20))
    assert saved.stat().st_size < 2**13
    with pytest.raises(ValueError, match=r"once unpacked, and the limit is 524,288.*max_bytes"):
        load(saved, max_bytes=2**19)
    assert load(saved, max_bytes=2**21).n_features_in_ == 1
