"""The files in format_1/, each with the answers that its estimator gave before it was saved.

``python -m tests._files.format_fixtures`` writes those that are missing. They stand for files that
users hold, so it never replaces one, and it runs only with the release that wrote format 1.
"""

import json
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse

import pnml
from pnml import (
    PNMLClassifier,
    PNMLRegressor,
    TableClassifier,
    TableRegressor,
    TwiceUniversalClassifier,
    models,
)
from pnml.torch import LastLayerPNML
from tests._files import table_fixtures
from tests.first_release import require_first_release

FOLDER = Path(__file__).with_name("format_1")

# No random generator, whose stream a later NumPy may change.
_STEP = np.arange(48)
_NUMBERS = pd.DataFrame(
    {"dose": (2 * np.sin(_STEP * 1.7)).round(2), "age": np.cos(_STEP * 0.9).round(2)},
    index=[f"patient {step}" for step in _STEP],
)
_TARGET = (_NUMBERS["dose"] - _NUMBERS["age"] + 2 * np.sin(_STEP * 2.9)).round(2).to_numpy()[:44]
_TWO = np.where(_TARGET > 0, "yes", "no")
_THREE = np.digitize(_TARGET, [-1, 1])
_BEND = 4 * _NUMBERS["dose"].to_numpy()[:44] ** 2
_WEIGHTS = _STEP[:44] % 4
_NUMBERS.iloc[-1] = [9.0, -4.0]
_RAW = _NUMBERS.assign(
    age=_NUMBERS["age"].mask(_STEP % 9 == 0),
    site=[*"ABCAB" * 9, "Z", None, "A"],
    smoker=_STEP % 3 == 0,
    seen=pd.Timestamp("2024-01-01") + pd.to_timedelta(_STEP * 37 % 101, "D"),
    batch=7,
)


def _classifier(model, y=_TWO, rows=_NUMBERS, weights=None, **options):
    return PNMLClassifier(model, **options), rows, y, weights


def _regressor(model, weights=None, **options):
    return PNMLRegressor(model, **options), _NUMBERS, _TARGET, weights


def _last_layer(**options):
    return LastLayerPNML(**options), _NUMBERS.assign(constant=2.0), _THREE, None


# Each gives an estimator, 44 training rows followed by the new ones, targets and weights.
CASES = {
    "Isotonic": lambda: _classifier(models.Isotonic(), rows=_NUMBERS["dose"].to_numpy()),
    "Kernel": lambda: _regressor(models.Kernel([0.1, 1.0], gamma=0.3), _WEIGHTS),
    "KernelLogistic": lambda: _classifier(models.KernelLogistic(C=3.0), _THREE),
    "LastLayerPNML": _last_layer,
    "LastLayerPNML-closed-form": lambda: _last_layer(method="closed_form"),
    "LastLayerPNML-kronecker": lambda: _last_layer(hessian="kronecker"),
    "Linear": lambda: _regressor(models.Linear(None), train_weight=2.0),
    "Logistic": lambda: _classifier(models.Logistic(C=0.5), _THREE, weights=_WEIGHTS),
    "Logistic-sparse": lambda: _classifier(None, rows=sparse.csr_array(_NUMBERS.clip(0))),
    "LogisticRegion": lambda: _classifier(models.LogisticRegion(delta=0.1)),
    "Multinomial": lambda: _classifier(
        models.Multinomial(), classes=["no", "unsure", "yes"], train_weight=2.0
    ),
    "TableClassifier": lambda: (TableClassifier(), _RAW, _THREE, None),
    "TableClassifier-given": lambda: (TableClassifier(0.5, per_class=True), _RAW, _TWO, None),
    # Enough rows for the curved view to keep its leading components alone.
    "TableClassifier-large": lambda: (TableClassifier(), _RAW, _TWO, 2 * _WEIGHTS + 1),
    "TableRegressor": lambda: (TableRegressor(), _RAW, _TARGET, None),
    "TableRegressor-curved": lambda: (TableRegressor(), _NUMBERS, _TARGET + _BEND, None),
    "Threshold": lambda: _classifier(models.Threshold(column=0), _TARGET > 0),
    "TwiceUniversalClassifier": lambda: (
        TwiceUniversalClassifier([models.Multinomial(slack=0.5), models.Threshold(column=0)]),
        _NUMBERS,
        _TWO,
        None,
    ),
}


def new_rows(name):
    return CASES[name]()[1][44:]


def answers(estimator, rows):
    """What `estimator` says of the rows, as JSON values."""
    frame = estimator.assess(rows).to_frame()
    threshold = {"threshold": [estimator.threshold_]} if hasattr(estimator, "threshold_") else {}
    return {"index": frame.index.tolist(), **frame.to_dict("list"), **threshold}


def main():
    require_first_release()
    table_fixtures.write_missing()
    for name, case in CASES.items():
        path = FOLDER / f"{name}.pnml"
        if not path.exists():
            estimator, rows, y, weights = case()
            estimator.fit(rows[:44], y, *([] if weights is None else [weights]))
            if isinstance(estimator, LastLayerPNML):
                estimator.calibrate(1.1 * rows[:44])
            lines = (
                f" {json.dumps(column)}: {json.dumps(values)}"
                for column, values in answers(estimator, new_rows(name)).items()
            )
            path.with_suffix(".json").write_text("{\n" + ",\n".join(lines) + "\n}\n")
            pnml.save(estimator, path)


if __name__ == "__main__":
    main()
