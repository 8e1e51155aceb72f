"""Bad input, and commands that are cut short."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from pnml import TableClassifier
from pnml._cli import scoring
from pnml._files.tables import blocks, limits, writing

PNML = [sys.executable, "-m", "pnml"]
BOTH = "predict train.csv new.csv --target outcome"
REFUSED = {
    "predict train.csv new.csv": "--target COL",
    "predict train.csv absent.csv --target outcome": "absent.csv: there is no such file",
    "predict train.csv new.csv --target outcom": "Did you mean 'outcome'?",
    "predict train.csv renamed.csv --target outcome": "Did you mean 'albumen'?",
    "predict train.csv empty.csv --target outcome": "empty.csv: it is empty",
    "predict train.csv words.csv --target outcome": "words.csv, row 2, column 'age'",
    "predict - - --target outcome": "only one",
    "predict damaged.pnml new.csv": "damaged.pnml",
    "predict foreign.pkl new.csv": "foreign.pkl is not a saved pnml model",
    "predict new.csv MODEL": "comes first",
    "predict MODEL new.csv --C 2": "--C was settled",
    "check MODEL --target outcome": "needs the training table",
    "check train.csv --target outcome --report train.csv": "overwrite an input",
    "check same.csv --target y": "same value",
    "fit train.csv --target id -o m.pnml": "--task classification",
    "fit train.csv --target outcome -o model.csv": "not a table",
    f"{BOTH} --drop ages": "Did you mean 'age'?",
    f"{BOTH} --id name": "new.csv: there is no column 'name'",
    f"{BOTH} --task regression": "row 2, column 'outcome'",
    f"{BOTH} --alpha 1": "--alpha for regression",
    f"{BOTH} --C 0": "above 0",
    f"{BOTH} --train-weight nan": "0 or more",
    f"{BOTH} --confidence 95": "between 0 and 1",
    f"{BOTH} --encoding zip": "unknown",
    f"{BOTH} -o ./new.csv": "overwrite an input",
    f"{BOTH} -o link.csv": "overwrite an input",
    f"{BOTH} -o absent/out.csv": "no folder",
    f"{BOTH} -o out.json": ".xlsx or .parquet",
    f"{BOTH} --report page.pdf": ".html",
    f"{BOTH} --scheduler ''": "needs a Parquet file",
    "reproduce --only nothing": "no figure 'nothing'",
}


def folder_contents():
    return {path: path.read_bytes() for path in Path().iterdir()}


@pytest.mark.parametrize("line", REFUSED)
def test_bad_input_exits_with_2_before_any_fit(pnml, train, new, model, monkeypatch, line):
    new.rename(columns={"albumin": "albumen"}).to_csv("renamed.csv", index=False)
    new.assign(age="old").to_csv("words.csv", index=False)
    Path("empty.csv").touch()
    new.to_pickle("foreign.pkl")
    Path("same.csv").write_text("x,y\n1,a\n2,a\n")
    Path("damaged.pnml").write_bytes(model.read_bytes()[:-100])
    Path("link.csv").symlink_to("train.csv")
    if "MODEL" not in line:
        monkeypatch.setattr(TableClassifier, "fit", lambda *_: pytest.fail("It began to fit."))
    before = folder_contents()
    ran = pnml(line.replace("MODEL", str(model)), exits=2)
    assert REFUSED[line] in ran.err
    assert ran.out == ""
    assert folder_contents() == before


@pytest.mark.parametrize(("limit", "column"), [("CLASSES", "outcome"), ("CATEGORIES", "site")])
def test_too_many_labels_or_categories_are_refused(pnml, train, monkeypatch, limit, column):
    monkeypatch.setattr(limits, limit, 1)
    message = pnml("check train.csv --target outcome", exits=2).err
    assert f"column '{column}': it has 2" in message


def test_a_given_penalty_lets_more_classes_through(pnml, train, monkeypatch):
    monkeypatch.setattr(limits, "CLASSES", 1)
    assert "may take hours" in pnml("fit train.csv --target outcome --C 1 -o m.pnml").err
    monkeypatch.setattr(limits, "CLASSES_GIVEN_C", 1)
    assert "the limit is 1" in pnml("fit train.csv --target outcome --C 1 -o m.pnml", exits=2).err


def test_a_target_of_ids_is_refused_with_a_given_penalty_too(pnml, monkeypatch):
    monkeypatch.setattr(TableClassifier, "fit", lambda *_: pytest.fail("It began to fit."))
    Path("ids.csv").write_text("x,y\n" + "".join(f"{row % 17},p{row}\n" for row in range(300)))
    message = pnml("fit ids.csv --target y --C 1 -o m.pnml", exits=2).err
    assert "nearly every row has its own label" in message


def test_a_late_fault_leaves_the_earlier_output(pnml, model, new, monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK_ROWS", 4)
    Path("new.csv").write_bytes(Path("new.csv").read_bytes() + b"070,#REF!,3,Leeds\n")
    Path("out.csv").write_text("earlier")
    before = folder_contents()
    assert "row 12, column 'age'" in pnml(f"predict {model} new.csv -o out.csv", exits=2).err
    assert folder_contents() == before


def test_too_many_rows_for_a_sheet_are_refused_before_scoring(pnml, model, new, monkeypatch):
    monkeypatch.setattr(writing, "SHEET_ROWS", len(new))
    monkeypatch.setattr(scoring, "score", lambda *_: pytest.fail("It began to score."))
    new.to_parquet("new.parquet")
    assert "a sheet holds" in pnml(f"predict {model} new.parquet -o out.xlsx", exits=2).err


def test_a_file_cannot_send_commands_to_the_terminal(pnml):
    Path("t.csv").write_text("x,\x1b[2J[/red]\n1,a\n2,a\n")
    message = pnml("check t.csv --target '\x1b[2J[/red]'", exits=2).err
    assert "\x1b" not in message
    assert "[/red]" in message


def write_many(rows, copies):
    rows.loc[rows.index.repeat(copies)].to_parquet("many.parquet", index=False)


@pytest.mark.skipif(os.name != "posix", reason="needs signals")
@pytest.mark.parametrize("name", ["SIGINT", "SIGHUP"])
def test_a_signal_leaves_the_earlier_output(model, new, name):
    number = getattr(signal, name)
    write_many(new, 100_000)
    Path("out.csv").write_text("earlier")
    before = folder_contents()
    with subprocess.Popen(
        [*PNML, "predict", model, "many.parquet", "-o", "out.csv"],
        stderr=subprocess.PIPE,
        # A shell starts background jobs with Ctrl-C ignored, and children inherit that.
        preexec_fn=lambda: signal.signal(number, signal.SIG_DFL),
    ) as child:
        while not any(Path().glob(".*.partial")):
            assert child.poll() is None
            time.sleep(0.05)
        child.send_signal(number)
        _, errors = child.communicate()
    assert child.returncode == 128 + number
    assert b"Traceback" not in errors
    assert folder_contents() == before


@pytest.mark.skipif(os.name != "posix", reason="needs signals")
def test_a_closed_pipe_ends_the_command_quietly(model, new):
    write_many(new, 300)  # more than a pipe holds
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([*PNML, "predict", model, "many.parquet"], **pipes) as child:
        assert child.stdout.readline().startswith(b"id,prediction")
        child.stdout.close()
        assert b"Error" not in child.stderr.read()
    assert child.returncode == 141


def test_help_loads_no_numerical_library():
    command = [sys.executable, "-X", "importtime", "-m", "pnml", "predict", "--help"]
    ran = subprocess.run(command, capture_output=True, text=True, check=True)
    loaded = {line.split("|")[-1].strip() for line in ran.stderr.splitlines()}
    assert "typer" in loaded
    assert not loaded & {"numpy", "pandas", "pyarrow"}
