"""The table estimators in format_1/tables/, with all that release 0.1.0 said about them.

A format 1 file holds training rows and tuning, and `load` fits again. So these cases reach every
part of that fit: each view as the winner, each kind of column, and each option.
"""

import json
import shlex
import warnings
from contextlib import chdir
from pathlib import Path

import numpy as np
import pandas as pd
from typer.testing import CliRunner

import pnml
from pnml import TableClassifier, TableRegressor
from pnml._cli.commands import app

FOLDER = Path(__file__).with_name("format_1") / "tables"
N_NEW = 8


def _uniform(n_rows, stream):
    """Evenly spread over 0 to 1, without a random generator, whose stream NumPy may change."""
    return (np.arange(1, n_rows + 1) ** 2 * (stream * 7919 + 104729) % 1009 + 0.5) / 1009


def _table(n_train, shape, noise_stream=3):
    """Two numbers and a score that has this shape in them. The last rows are odd ones."""
    streams = (1, 2, noise_stream)
    first, second, noise = (2 * _uniform(n_train + N_NEW, stream) - 1 for stream in streams)
    score = {
        "linear": 3 * first**5 - 2 * second + 0.6 * noise,
        "tamed": 3 * first - second + 0.6 * noise,
        "curved": 5 * (first**2 + second**2 - 0.65) + 0.6 * noise,
    }[shape]
    dose = {"linear": 5 + 4 * first**5, "tamed": np.exp(4 * first), "curved": 5 + first}[shape]
    rows = pd.DataFrame({"dose": dose.round(3), "age": (50 + 20 * second).round()})
    rows.iloc[-2:] = [[900.0, 50.0], [5.0, -40.0]]
    return rows, score[:n_train].round(2)


def _raw(n_train=60):
    """Every kind of column, with gaps, and new rows with what training never showed."""
    rows, score = _table(n_train, "tamed")
    step = np.arange(len(rows))
    days = pd.to_timedelta(step * 37 % 101, "D")
    rows = rows.assign(
        patient_id=1000 + step,
        name=[f"name {number}" for number in step],
        age=rows["age"].mask(step % 9 == 0),
        site=pd.Series(np.array(["Leeds", "Zürich", "Oslo"])[step * 7 % 3]).mask(step % 13 == 5),
        stage=pd.Categorical(np.array(["I", "II", "III"])[step // 2 % 3], ordered=True),
        smoker=step % 3 == 0,
        twins=pd.Series(step % 2, dtype="Int64").mask(step % 17 == 3),
        seen=pd.Series(pd.Timestamp("2024-01-01") + days).mask(step % 19 == 4),
        stay=days / 8,
        batch=7,
    )
    rows.loc[n_train + 1, "site"] = "Rome"
    rows.loc[n_train + 2, "dose"] = np.nan
    rows.loc[n_train + 3, "seen"] = pd.Timestamp("2031-05-06")
    rows.loc[n_train + 4, "batch"] = 8
    return rows.set_axis([f"row {number}" for number in step]), score


def _unnamed():
    rows, score = _table(40, "linear")
    return rows.mask(rows["age"] % 11 == 0, rows.assign(age=np.nan)).to_numpy(), score


def _classes(table, cuts=(0,), weights=None, **options):
    rows, score = table
    labels = np.array(list("abcdefghij"))[np.digitize(score, cuts)]
    return TableClassifier(**options), rows, labels, weights


def _numbers(table, weights=None, **options):
    return TableRegressor(**options), *table, weights


_WEIGHTS = np.arange(60) % 4

# Each gives an estimator, the training rows followed by N_NEW new ones, targets and weights. A name
# that holds a view's name is a case which that view wins. Beyond 150 rows, or fewer with many
# classes, the curved view keeps its leading components alone.
CASES = {
    "classifier-linear": lambda: _classes(_table(70, "linear", 4), (-1, 1)),
    "classifier-tamed": lambda: _classes(_table(70, "tamed", 5), (-1, 1)),
    "classifier-curved-whole": lambda: _classes(_table(60, "curved")),
    "classifier-curved-components": lambda: _classes(_table(170, "curved")),
    "classifier-curved-ten-classes": lambda: _classes(
        _table(140, "curved"), np.linspace(-2.4, 2.4, 9)
    ),
    "classifier-raw": lambda: _classes(_raw(), (-1, 1), per_class=True, confidence_level=0.8),
    "classifier-weights": lambda: _classes(_raw(), weights=_WEIGHTS, false_alarm_rate=0.1),
    "classifier-given-C": lambda: _classes(_raw(), (-1, 1), _WEIGHTS, C=0.7),
    "classifier-given-lambda": lambda: _classes(_table(30, "tamed"), train_weight=2.0),
    "classifier-unnamed": lambda: _classes(_unnamed()),
    "regressor-linear": lambda: _numbers(_table(70, "linear")),
    "regressor-curved-whole": lambda: _numbers(_table(60, "curved")),
    "regressor-curved-components": lambda: _numbers(_table(170, "curved")),
    "regressor-tamed-raw": lambda: _numbers(_raw(), confidence_level=0.8),
    "regressor-weights": lambda: _numbers(_raw(), _WEIGHTS, false_alarm_rate=0.1),
    "regressor-given-alpha": lambda: _numbers(_raw(), _WEIGHTS, alpha=2.0),
    "regressor-given-lambda": lambda: _numbers(_table(30, "tamed"), train_weight=3.0),
    "regressor-unnamed": lambda: _numbers(_unnamed()),
}

# The options of `pnml fit`. Each model has what `pnml predict` made of new.csv in NAME.csv.
COMMANDS = {
    "command-classes": "--target outcome --drop score --id patient_id",
    "command-classes-given": "--target outcome --drop score --C 0.5 --per-class --text twins",
    "command-numbers": "--target score --drop outcome --confidence 80% --false-alarm 10%",
    "command-numbers-given": "--target score --drop outcome --alpha 3 --id name",
}


def new_rows(name):
    return CASES[name]()[1][-N_NEW:]


def answers(estimator, rows):
    """All that `estimator` says of new rows and of its own, as JSON values under flat names."""
    assessment = estimator.assess(rows)
    frames = {
        "assess": assessment.to_frame(),
        "assess_loo": estimator.assess_loo().to_frame()[::4],
        "rank_for_labelling": estimator.rank_for_labelling(rows),
        "tuning_": estimator.tuning_,
    }
    arrays = {
        "predict": estimator.predict(rows),
        "score_samples": estimator.score_samples(rows),
        "regret_threshold_": estimator.regret_threshold_,
        "id_columns_": estimator.id_columns_,
    }
    if hasattr(estimator, "classes_"):
        frames["suspect_labels"] = estimator.suspect_labels()[:3]
        arrays["genie"] = assessment.genie
        arrays["predict_proba"] = estimator.predict_proba(rows)
        arrays["predict_set"] = estimator.predict_set(rows, confidence_level=0.7, per_class=False)
    else:
        arrays["std"] = assessment.std
        arrays["predict_interval"] = estimator.predict_interval(rows, confidence_level=0.7)
    for method, frame in frames.items():
        arrays |= {f"{method}.{name}": cells for name, cells in frame.reset_index().items()}
    return {name: np.ravel(values).tolist() for name, values in arrays.items()}


def run(line):
    """What a command writes to standard output."""
    result = CliRunner().invoke(app, shlex.split(line), catch_exceptions=False)
    assert result.exit_code == 0, result.stderr
    return result.stdout


def write_missing():
    FOLDER.mkdir(exist_ok=True)
    with chdir(FOLDER), warnings.catch_warnings(action="ignore", category=pnml.ColumnWarning):
        for name in CASES:
            if not Path(f"{name}.pnml").exists():
                _write_case(name)
        for name in COMMANDS:
            if not Path(f"{name}.pnml").exists():
                _write_command(name)


def _write_case(name):
    estimator, rows, y, weights = CASES[name]()
    estimator.fit(rows[:-N_NEW], y, weights)
    lines = []
    for key, values in answers(estimator, new_rows(name)).items():
        short = [float(f"{value:.7g}") if isinstance(value, float) else value for value in values]
        lines.append(f" {json.dumps(key)}: {json.dumps(short)}")
    Path(f"{name}.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")
    pnml.save(estimator, f"{name}.pnml")


def _write_command(name):
    rows, score = _raw()
    rows = rows.drop(columns="stay")  # table files hold no durations
    training = rows[:-N_NEW].assign(score=score, outcome=np.where(score > 0, "ill", "well"))
    training.to_csv("train.csv", index=False)
    if not Path("new.csv").exists():
        rows[-N_NEW:].to_csv("new.csv", index=False)
    run(f"fit train.csv -o {name}.pnml {COMMANDS[name]}")
    Path("train.csv").unlink()
    Path(f"{name}.csv").write_text(run(f"predict {name}.pnml new.csv"), encoding="utf-8")
