import io
import shlex
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from pnml._cli.commands import app


class Ran(NamedTuple):
    out: str
    err: str

    @property
    def table(self):
        return pd.read_csv(io.StringIO(self.out), dtype={"id": str, "reason": str}).fillna(
            {"reason": ""}
        )


def _run(line, *, exits=0, stdin=None):
    result = CliRunner().invoke(app, shlex.split(line), input=stdin, catch_exceptions=False)
    assert result.exit_code == exits, result.stderr
    return Ran(result.stdout, result.stderr)


@pytest.fixture
def pnml(tmp_path, monkeypatch):
    """Run a command line in an empty folder, and check its exit code."""
    monkeypatch.chdir(tmp_path)
    return _run


@pytest.fixture(scope="session")
def patients():
    rng = np.random.default_rng(0)
    age, albumin = rng.integers(30, 80, 70), rng.normal(3.5, 0.4, 70).round(2)
    risk = (age - 55) / 10 - 3 * (albumin - 3.5) + rng.normal(size=70)
    table = pd.DataFrame(
        {
            "id": [f"{number:03}" for number in range(70)],
            "age": age.astype(float),
            "albumin": albumin,
            "site": rng.choice(["Zürich", "Leeds"], 70),
            "outcome": np.where(risk > 0, "ill", "well"),
        }
    )
    table.loc[[3, 20, 61], "age"] = np.nan
    table.loc[64, "albumin"] = 35
    return table


@pytest.fixture
def train(pnml, patients):
    """The rows of train.csv."""
    patients[:60].to_csv("train.csv", index=False)
    return patients[:60]


@pytest.fixture
def new(pnml, patients):
    """The rows of new.csv. Id 064 has a unit error."""
    rows = patients[60:].drop(columns="outcome").reset_index(drop=True)
    rows.to_csv("new.csv", index=False)
    return rows


@pytest.fixture(scope="session")
def model(tmp_path_factory, patients):
    """The path of a model that was fitted on the rows of train.csv."""
    folder = tmp_path_factory.mktemp("model")
    patients[:60].to_csv(folder / "train.csv", index=False)
    _run(f"fit {folder / 'train.csv'} --target outcome -o {folder / 'model.pnml'}")
    return folder / "model.pnml"
