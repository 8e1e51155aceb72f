import datetime
import io
import uuid

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from pnml._files.tables import blocks, limits, parquet
from pnml._files.tables.reading import read_training
from tests._files.tables.making import new_rows


def stored(source, columns, **options):
    pq.write_table(pa.table(columns), stream := io.BytesIO(), **options)
    return source(stream.getvalue(), "t.parquet")


def test_a_folder_of_parquet_files_is_read_in_order(source, tmp_path):
    (tmp_path / "parts").mkdir()
    for number in range(12):
        frame = pd.DataFrame({"x": [number], "y": ["a"]})
        frame.to_parquet(tmp_path / f"parts/part.{number}.parquet")
    assert read_training(source(None, "parts"), target="y").features["x"].tolist() == [*range(12)]


def test_the_files_of_a_folder_may_differ_in_their_types(source, tmp_path):
    (tmp_path / "parts").mkdir()
    for number, (name, x) in enumerate([(7, 1), ("b", "2.5"), (None, None)]):
        frame = pd.DataFrame({"id": [name], "x": [x], "y": ["a"]})
        frame.to_parquet(tmp_path / f"parts/{number}.parquet")
    training = read_training(source(None, "parts"), target="y", ids=["id"])
    features, ids = new_rows(source(None, "parts"), training.schema)
    assert training.ids["id"].tolist() == ids["id"].tolist() == ["7", "b", ""]
    np.testing.assert_equal(training.features["x"].tolist(), [1, 2.5, np.nan])
    pd.testing.assert_frame_equal(features, training.features)

    frame.drop(columns="x").to_parquet(tmp_path / "parts/3.parquet")
    with pytest.raises(ValueError, match=r"3\.parquet: there is no column 'x'"):
        new_rows(source(None, "parts"), training.schema)


def test_an_int96_date_may_lie_far_ahead(source):
    days = [datetime.datetime(9999, 12, 31), datetime.datetime(2020, 1, 1)]
    table = stored(source, {"x": days, "y": [1, 2]}, use_deprecated_int96_timestamps=True)
    assert read_training(table, target="y").features["x"].tolist() == days


@pytest.mark.parametrize(
    "kind",
    [pa.string_view(), pa.large_string(), pa.binary(), pa.dictionary(pa.int8(), pa.string())],
)
def test_every_type_of_text_is_text(source, kind):
    words = pa.array(["b", None, "a", "b"], kind)
    try:
        table = stored(source, {"id": words, "x": words, "y": words}, row_group_size=3)
    except pa.ArrowNotImplementedError:
        pytest.skip("this pyarrow cannot write the type")
    training = read_training(table, target="y", ids=["id"])
    for column in (training.ids["id"], training.features["x"], training.target):
        assert column.tolist() == ["b", "a", "b"]


@pytest.mark.skipif(int(pa.__version__.split(".")[0]) < 21, reason="it cannot write a UUID")
def test_a_uuid_is_an_id(source):
    ids = pa.array([uuid.UUID(int=7).bytes, None], pa.binary(16)).cast(pa.uuid())
    training = read_training(
        stored(source, {"id": ids, "x": [1, 2], "y": [1, 2]}), target="y", ids=["id"]
    )
    assert training.ids["id"].tolist() == [str(uuid.UUID(int=7)), ""]


def test_a_range_index_is_a_column_when_it_is_asked_for(source, monkeypatch):
    monkeypatch.setattr(blocks, "PIECE_ROWS", 2)
    frame = pd.DataFrame({"x": 1, "y": 2}, index=pd.RangeIndex(10, 35, 5, name="patient"))
    table = source(frame.to_parquet(row_group_size=3), "t.parquet")
    assert list(read_training(table, target="y").features) == ["x"]
    training = read_training(table, target="y", ids=["patient"])
    assert training.ids["patient"].tolist() == frame.index.tolist()
    assert new_rows(table, training.schema)[1]["patient"].tolist() == frame.index.tolist()


def test_a_long_category_is_held_once(source):
    long = pa.DictionaryArray.from_arrays([0] * 5000, ["a" * 90_000])
    table = stored(source, {"x": long, "z": range(5000), "y": range(5000)})
    assert read_training(table, target="y").features["x"].memory_usage(deep=True) < 10**6
    with pytest.raises(ValueError, match="column 'x': its repeats come to 429 MB"):
        read_training(table, target="y", ids=["x"])


def test_distinct_texts_are_not_copied_into_every_later_block(source, monkeypatch):
    monkeypatch.setattr(parquet, "_DICTIONARY_BYTES", 10_000)
    names = [f"{row:01000}" for row in range(4000)]
    table, held = stored(source, {"id": names}, data_page_size=1, write_batch_size=50), []
    before = pa.total_allocated_bytes()
    with blocks.open_table(table, ["id"], ()) as opened:
        for block in opened.blocks(["id"], rows=100):
            held.append(pa.total_allocated_bytes() - before)
            assert block.columns["id"].to_pylist() == [names[row - 1] for row in block.rows]
    assert max(held) < 4000 * 1000


def test_texts_that_each_block_repeats_count_towards_the_size(source, monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK_ROWS", 20)
    monkeypatch.setattr(limits, "HELD_BYTES", 2**20)
    texts = [f"{row % 20:p>10000}" for row in range(200)]
    assert len(read_training(stored(source, {"x": texts[:100], "y": [1] * 100}), target="y").target)
    with pytest.raises(ValueError, match="more than 1 MB"):
        read_training(stored(source, {"x": texts, "y": [1] * 200}), target="y")
