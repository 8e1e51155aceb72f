import errno
import gzip

import pandas as pd
import pytest

from pnml._files.tables import blocks, limits
from pnml._files.tables.reading import read_training
from tests._files.tables.making import new_rows, workbook

FRAME = pd.DataFrame({"x": range(1000), "z": "word", "y": "a"})
FILES = {"t.csv": FRAME.to_csv(index=False), "t.parquet": FRAME.to_parquet()}
FILES["t.csv.gz"] = gzip.compress(FILES["t.csv"].encode())


@pytest.mark.parametrize("name", FILES)
@pytest.mark.parametrize(
    ("limit", "unit"),
    [("HELD_ROWS", "500 rows"), ("HELD_CELLS", "500 cells"), ("HELD_BYTES", "MB")],
)
def test_too_large_a_table_is_refused_before_it_is_read(source, monkeypatch, name, limit, unit):
    monkeypatch.setattr(limits, limit, 500)
    monkeypatch.setattr(blocks.OpenTable, "blocks", lambda *_: pytest.fail("It began to read."))
    with pytest.raises(ValueError, match=f"^[^(]*{name}: it has more than .*{unit}"):
        read_training(source(FILES[name], name), target="y")


@pytest.mark.parametrize("name", FILES)
def test_the_limit_is_exact_and_spares_new_rows(source, monkeypatch, name):
    monkeypatch.setattr(limits, "HELD_ROWS", 1000)
    schema = read_training(source(FILES[name], name), target="y").schema
    monkeypatch.setattr(limits, "HELD_ROWS", 999)
    with pytest.raises(ValueError, match="more than 999 rows"):
        read_training(source(None, name), target="y")
    assert len(new_rows(source(None, name), schema)[0]) == 1000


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
        ("t.xlsx", "openpyxl.load_workbook"),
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
