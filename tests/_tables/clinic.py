"""A made-up clinical table with every kind of column, and ways to compare answers."""

import numpy as np
import pandas as pd
from numpy.testing import assert_allclose, assert_array_equal

from pnml import TableClassifier


def patients(n_rows, seed=0):
    """The table, a label and an amount. Both targets depend on albumin and smoking."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "albumin": np.r_[2.0, 4.6, rng.normal(3.3, 0.5, n_rows - 2).clip(2, 4.6)].round(1),
            "age": np.where(rng.random(n_rows) < 0.1, np.nan, rng.integers(30, 80, n_rows)),
            "site": rng.choice(["A", "B"], n_rows),
            "smoker": rng.random(n_rows) < 0.4,
            "seen": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 300, n_rows), "D"),
            "dose": 5.0,
        },
        index=[f"row {seed}-{row}" for row in range(n_rows)],
    )
    risk = 4 * (3.3 - table["albumin"]) + table["smoker"] + rng.logistic(size=n_rows)
    return table, np.where(risk > 0.4, "ill", "well"), risk.to_numpy()


TRAIN, OUTCOME, RISK = patients(60)
NEW, NEW_OUTCOME, NEW_RISK = patients(30, seed=1)
TYPICAL = TRAIN.iloc[[0]].assign(albumin=3.3, age=55.0, seen=pd.Timestamp("2024-06-01"))


def targets_for(estimator):
    return OUTCOME if isinstance(estimator, TableClassifier) else RISK


def assert_same_answers(found, expected, *, atol=1e-6, ignore=()):
    found, expected = (each.to_frame().drop(columns=list(ignore)) for each in (found, expected))
    assert found.columns.tolist() == expected.columns.tolist()
    for name, values in expected.items():
        if values.dtype.kind == "f":
            assert_allclose(found[name], values, atol=atol, err_msg=name)
        else:
            assert_array_equal(found[name], values, err_msg=name)
