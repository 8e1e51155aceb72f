import csv
import errno
import io
import tempfile

import openpyxl
import pandas as pd
import pytest

from pnml._files.tables import writing
from pnml._files.tables.writing import write_table, write_text

FRAME = pd.DataFrame({"id": ["x007", "é,\"'", "a\nb"], "p": [0.1, 1e-12, 1 / 3], "n": [1, 2, 3]})
FORMULAS = ["=1+1", "+A1", "-2+3", "@SUM(A1)", "\t=1", "{=1}", "mailto:x"]
READERS = {
    "csv": pd.read_csv,
    "tsv": lambda path: pd.read_csv(path, sep="\t"),
    "xlsx": pd.read_excel,
    "parquet": pd.read_parquet,
}


@pytest.mark.parametrize("suffix", READERS)
def test_blocks_read_back_as_one_table(tmp_path, suffix):
    path = tmp_path / f"out.{suffix}"
    write_table([FRAME[:1], FRAME[1:]], path)
    pd.testing.assert_frame_equal(READERS[suffix](path), FRAME)


def test_a_carriage_return_cannot_start_a_row(tmp_path):
    write_table([pd.DataFrame({"id": ["a\r=1"], "n": [1]})], tmp_path / "out.csv")
    assert pd.read_csv(tmp_path / "out.csv")["id"].tolist() == ["a\n=1"]


@pytest.mark.parametrize("suffix", READERS)
def test_an_interruption_leaves_the_earlier_output(tmp_path, suffix):
    def frames():
        yield FRAME
        raise KeyboardInterrupt

    path = tmp_path / f"out.{suffix}"
    path.write_text("earlier")
    with pytest.raises(KeyboardInterrupt):
        write_table(frames(), path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["earlier"]


def test_a_workbook_holds_text_as_text(tmp_path):
    texts = [*FORMULAS[:4], *FORMULAS[5:], "007"]
    write_table([pd.DataFrame({"=name": texts})], tmp_path / "out.xlsx")
    cells = openpyxl.load_workbook(tmp_path / "out.xlsx").active["A"]
    assert [(cell.value, cell.data_type) for cell in cells] == [(t, "s") for t in ["=name", *texts]]


def test_text_files_defuse_formulas_and_nothing_else(tmp_path):
    plain = ["-1", "+", "007", "a=b"]
    write_table([pd.DataFrame({"=name": [*FORMULAS[:5], *plain]})], tmp_path / "out.csv")
    with (tmp_path / "out.csv").open(newline="") as stream:
        cells = [cell for (cell,) in csv.reader(stream)]
    assert cells == [*(f"'{text}" for text in ["=name", *FORMULAS[:5]]), *plain]


@pytest.mark.parametrize("is_terminal", [True, False])
def test_a_terminal_is_sent_no_commands(is_terminal):
    stream = type("Stream", (io.BytesIO,), {"isatty": lambda _: is_terminal})()
    write_text([pd.DataFrame({"id": ["a\x1b[2J\x9b"]})], stream)
    assert stream.getvalue().decode() == (
        "id\na\\x1b[2J\\x9b\n" if is_terminal else "id\na\x1b[2J\x9b\n"
    )


@pytest.mark.parametrize("suffix", READERS)
def test_a_write_that_fails_names_its_place_and_leaves_nothing(tmp_path, suffix):
    resource = pytest.importorskip("resource")
    path, usual = tmp_path / f"out.{suffix}", resource.getrlimit(resource.RLIMIT_FSIZE)
    frame = pd.DataFrame({"n": range(200_000)})
    resource.setrlimit(resource.RLIMIT_FSIZE, (2**19, usual[1]))
    try:
        with pytest.raises(OSError, match="too large") as caught:
            write_table([frame], path)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, usual)
    assert caught.value.filename == (tempfile.gettempdir() if suffix == "xlsx" else str(path))
    assert not list(tmp_path.iterdir())


def test_another_files_failure_is_not_given_the_outputs_name(tmp_path):
    def frames():
        yield FRAME
        raise OSError(errno.ENOSPC, "No space left on device")

    with pytest.raises(OSError, match="No space") as caught:
        write_table(frames(), tmp_path / "out.csv")
    assert caught.value.filename is None


def test_rows_that_a_sheet_cannot_hold_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(writing, "SHEET_ROWS", 3)
    with pytest.raises(ValueError, match="a sheet holds"):
        write_table([FRAME], tmp_path / "out.xlsx")
    assert not list(tmp_path.iterdir())
