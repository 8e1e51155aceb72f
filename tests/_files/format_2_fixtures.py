"""The files in format_2/, each with the answers that its estimator gave before it was saved.

``python -m tests._files.format_2_fixtures`` writes those that are missing. It never replaces one:
they stand for files that users hold.
"""

import json
import warnings
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
from scipy.special import expit

import pnml
from pnml import PNMLClassifier, PNMLRegressor, TableClassifier, TableRegressor, models
from pnml.torch import LastLayerPNML
from tests._files.table_fixtures import N_NEW, _classes, _numbers, _raw, _table, _uniform, answers

FOLDER = Path(__file__).with_name("format_2")
_WORDS = ["good", "fine", "bad", "poor", "slow", "kind", "the", "was", "and", "room", "food"]


class FixedRegressor:
    """Stands for a user's fitted model, which a file does not hold."""

    def __sklearn_is_fitted__(self):
        return True

    def predict(self, X):
        return 5 * ((X["dose"] - 5) ** 2 - 0.3).clip(upper=1).to_numpy()


class FixedClassifier(FixedRegressor):
    classes_ = np.array(["a", "b"])

    def predict_proba(self, X):
        return expit(self.predict(X)[:, None] * [-1, 1])


def _with(table, **columns):
    return table[0].assign(**columns), table[1]


def _visits():
    return _with(_raw(), who=np.arange(60 + N_NEW) // 2)


def _steps(n_rows):
    """A target that trees follow better than a smooth kernel does."""
    first, second, noise = (_uniform(n_rows + N_NEW, stream) for stream in (1, 2, 5))
    rows = pd.DataFrame({"dose": first.round(3), "age": (100 * second).round()})
    return rows, (6 * (first % 0.08 > 0.04) - 3.5 + noise)[:n_rows].round(2)


def _reviews(n_rows):
    rows, score = _table(n_rows, "linear")
    picks = np.array([_uniform(len(rows), stream) for stream in range(11, 21)]).T * len(_WORDS)
    rows["review"] = [" ".join(_WORDS[int(pick)] for pick in row) for row in picks]
    rows.loc[n_rows, "review"] = "xqzv kkrrt wpfh zzzt"
    tone = rows["review"].str.count("good|fine") - rows["review"].str.count("bad|poor")
    return rows, score + 2 * tone.to_numpy()[:n_rows]


def _plain(estimator, target):
    rows, score = _table(44, "curved")
    return (
        estimator,
        rows.assign(dose=rows["dose"].clip(upper=8), age=rows["age"].abs() / 50),
        target(score),
        None,
    )


def _skewed(transform):
    rows, score = _table(120, "tamed")
    return rows, transform(score).round(3)


# Each gives an estimator, the training rows followed by N_NEW new ones, targets and weights.
CASES = {
    "classifier": lambda: _classes(_raw(), (-1, 1), per_class=True, confidence_level=0.8),
    "classifier-weights": lambda: _classes(_raw(), weights=np.arange(60) % 4, threshold={"b": 0.3}),
    "classifier-groups": lambda: _classes(_visits(), group="who"),
    "classifier-time": lambda: _classes(_with(_table(70, "tamed"), day=range(78)), time="day"),
    "classifier-given-C": lambda: _classes(_visits(), (-1, 1), C=0.7, group="who"),
    "classifier-base": lambda: _classes(_table(90, "curved"), base=FixedClassifier()),
    "classifier-text": lambda: _classes(_reviews(130)),
    "classifier-large-trees": lambda: _classes(_steps(450)),
    "regressor": lambda: _numbers(_raw(), confidence_level=0.8),
    "regressor-positive": lambda: _numbers(_skewed(np.exp)),
    "regressor-share": lambda: _numbers(_skewed(expit)),
    "regressor-groups": lambda: _numbers(_visits(), group="who"),
    "regressor-time": lambda: _numbers(_with(_table(70, "tamed"), day=range(78)), time="day"),
    "regressor-given-alpha": lambda: _numbers(_raw(), alpha=2.0, bounds=(-5, 5)),
    "regressor-base": lambda: _numbers(_table(90, "curved"), base=FixedRegressor()),
    "regressor-large-text": lambda: _numbers(_reviews(130)),
    "regressor-large-trees": lambda: _numbers(_steps(450)),
    "Logistic": lambda: _plain(PNMLClassifier(models.Logistic(0.5)), lambda score: score > 0),
    "Poisson": lambda: _plain(
        PNMLRegressor(models.Poisson(exposure="age", max_count=40)),
        lambda score: np.exp(score / 2).round(),
    ),
    "LastLayerPNML": lambda: _plain(LastLayerPNML(neighbours=True), lambda score: score > 0),
}
# With these, a small table takes the ways of a large one, and its file stays small.
_AS_IF_LARGE = {
    "pnml._tables.offsets.choice._FEWEST_FOR_TREES": 300,
    "pnml._tables.offsets.trees._MOST_ROUNDS": 40,
    "pnml._tables.predictors.kernel_classification.landmark_kernel._MOST_PARAMETERS": 32,
    "pnml._tables.predictors.kernel_classification.search._MOST_WHOLE_ROWS": 100,
    "pnml._features.kernel.learning._FEWEST_FOR_TEXT_SCORES": 100,
}


def recorded_answers(estimator, name):
    rows = CASES[name]()[1][-N_NEW:]
    if isinstance(estimator, TableClassifier | TableRegressor):
        parts = {"explain": estimator.explain(rows).to_numpy().ravel().tolist()}
        found = answers(estimator, rows) | parts
        return {key: values[:24] for key, values in found.items() if not key.startswith("rank")}
    return estimator.assess(rows).to_frame().to_dict("list")


def _write(name):
    estimator, rows, y, weights = CASES[name]()
    for constant, value in _AS_IF_LARGE.items() if "large" in name else ():
        patch(constant, value).start()
    estimator.fit(rows[:-N_NEW], y, *([] if weights is None else [weights]))
    patch.stopall()
    lines = []
    for key, values in recorded_answers(estimator, name).items():
        short = [float(f"{value:.7g}") if isinstance(value, float) else value for value in values]
        lines.append(f" {json.dumps(key)}: {json.dumps(short)}")
    (FOLDER / f"{name}.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")
    pnml.save(estimator, FOLDER / f"{name}.pnml")


if __name__ == "__main__":
    FOLDER.mkdir(exist_ok=True)
    warnings.simplefilter("ignore", UserWarning)
    for case in CASES:
        if not (FOLDER / f"{case}.pnml").exists():
            _write(case)
