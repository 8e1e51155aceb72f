import errno
import gzip
import io
from dataclasses import replace

import pandas as pd
import pytest

from pnml._files.tables import blocks, limits
from pnml._files.tables.reading import read_training
from pnml._files.tables.source import STANDARD_STREAM
from tests._files.tables.making import new_rows, workbook

FRAME = pd.DataFrame({"x": range(1000), "z": "word", "y": "a"})
FILES = {"t.csv": FRAME.to_csv(index=False), "t.parquet": FRAME.to_parquet()}
FILES["t.csv.gz"] = gzip.compress(FILES["t.csv"].encode())


@pytest.mark.parametrize("name", FILES)
@pytest.mark.parametrize(
    ("limit", "unit"),
    [("HELD_ROWS", "500 rows"), ("HELD_CELLS", "500 cells"), ("HELD_BYTES", "MB")],
)
def test_too_large_a_table_is_refused_unread(source, monkeypatch, unread, name, limit, unit):
    monkeypatch.setattr(limits, limit, 500)
    with pytest.raises(ValueError, match=f"^[^(]*{name}: it has more than .*{unit}"):
        read_training(source(FILES[name], name), target="y")


@pytest.fixture
def unread(monkeypatch):
    monkeypatch.setattr(blocks.OpenTable, "blocks", lambda *_: pytest.fail("It began to read."))


LAYOUTS = {
    "plain": (FILES["t.csv"], "t.csv", {}),
    "utf-16": (FILES["t.csv"].encode("utf-16"), "t.csv", {}),
    "old line ends": (FILES["t.csv"].replace("\n", "\r"), "t.csv", {}),
    "inches": (FILES["t.csv"].replace("word", '5"'), "t.csv", {}),
    "dittos": (FILES["t.csv"].replace("word", '"'), "t.csv", {"line_breaks": "split"}),
    "paragraphs": (FILES["t.csv"].replace("word", '"a, b, c\nd, e, f"'), "t.csv", {}),
    "blank rows": (FILES["t.csv"].replace("\n", "\n,,\n"), "t.csv", {}),
    "some rows": (FILES["t.csv"] + "1,word,a\n" * 9, "t.csv", {"rows": slice(5, 1004)}),
    "compressed": (FILES["t.csv.gz"], "t.csv.gz", {}),
    "parquet": (FILES["t.parquet"], "t.parquet", {}),
    "workbook": (workbook(a=[["Title"], [], list(FRAME), *FRAME.values.tolist()]), "t.xlsx", {}),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_one_row_too_many_is_refused_before_any_is_read(source, monkeypatch, request, layout):
    content, name, options = LAYOUTS[layout]
    table = source(content, name, **options)
    monkeypatch.setattr(limits, "HELD_ROWS", 1000)
    training = read_training(table, target="y")
    assert len(training.target) == 1000
    monkeypatch.setattr(limits, "HELD_ROWS", 999)
    assert len(new_rows(table, training.schema)[0]) == 1000
    request.getfixturevalue("unread")
    with pytest.raises(ValueError, match="more than 999 rows"):
        read_training(table, target="y")
    with pytest.raises(ValueError, match="more than 999 rows"):
        new_rows(table, training.schema, held=True)


def test_an_endless_pipe_is_refused(source, monkeypatch, unread):
    class Endless(io.RawIOBase):
        def readable(self):
            return True

        def readinto(self, buffer):
            size = len(buffer) // 4 * 4
            buffer[:size] = b"x,y\n" * (size // 4)
            return size

    monkeypatch.setattr(limits, "HELD_ROWS", 2000)
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BufferedReader(Endless())))
    with pytest.raises(ValueError, match=r"^standard input: it has more than 2,000 rows"):
        read_training(replace(source(None), path=STANDARD_STREAM), target="y")


@pytest.mark.parametrize("size", [100_001, 140_000])
@pytest.mark.parametrize("piece", ["a", "a\n"])
def test_a_long_cell_at_the_end_is_refused_before_the_rest_is_read(source, unread, piece, size):
    content = FILES["t.csv"] + f'1,"{(piece * size)[:size]}",a\n'
    with pytest.raises(ValueError, match=r"row 1002, column 'z'.*limit of 100,000"):
        read_training(source(content), target="y")


def test_a_parquet_column_that_is_left_out_does_not_count(source, monkeypatch):
    monkeypatch.setattr(limits, "HELD_BYTES", 2**20)
    content = FRAME.assign(scan=[f"{n:2000}" for n in range(1000)]).to_parquet()
    with pytest.raises(ValueError, match="more than 1 MB"):
        read_training(source(content, "t.parquet"), target="y")
    assert len(read_training(source(None, "t.parquet"), target="y", drop=["scan"]).target) == 1000


def test_a_header_too_far_down_is_explained(source):
    content = "Title\n" * 100 + "x,y\n1,a\n"
    assert len(read_training(source(content), target="y").target) == 1
    with pytest.raises(ValueError, match="At most 100 rows may stand above the header"):
        read_training(source("Title\n" + content), target="y")


def test_blank_rows_and_line_breaks_do_not_count_as_rows(source, monkeypatch):
    monkeypatch.setattr(limits, "HELD_ROWS", 10)
    for content in ("x,y\n1,a\n" + ",\n" * 999, 'x,y\n"' + "line\n" * 999 + '",a\n'):
        assert len(read_training(source(content), target="y").target) == 1


def test_an_endless_line_is_refused(source, monkeypatch):
    monkeypatch.setattr(limits, "LINE_CHARACTERS", 100)
    with pytest.raises(ValueError, match="a line is over the limit"):
        read_training(source("x,y\n1,a" + "," * 200), target="y")


@pytest.mark.parametrize("failure", [MemoryError(), OSError(errno.EIO, "Input/output error")])
@pytest.mark.parametrize(
    ("name", "reader"),
    [
        ("t.csv", "chardet.detect"),
        ("t.parquet", "pyarrow.parquet.ParquetFile"),
        ("t.xlsx", "openpyxl.reader.excel.ExcelReader"),
    ],
)
def test_a_fault_of_the_machine_is_not_blamed_on_the_file(
    source, monkeypatch, failure, name, reader
):
    def fail(*_, **__):
        raise failure

    monkeypatch.setattr(reader, fail)
    with pytest.raises(type(failure)):
        read_training(source(FILES.get(name) or workbook(data=[["y"]]), name), target="y")
