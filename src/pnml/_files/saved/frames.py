"""A frame's columns as one Arrow table, and that table as the bytes of an Arrow IPC file."""

from typing import Any

import pandas as pd
import pyarrow as pa


def frame_parts(frame: pd.DataFrame) -> list[Any]:
    """An Arrow table, the columns that Arrow would change, the column names and the index.

    Both kinds of column go by their positions, since names may repeat or be of any type.
    """
    plain = frame.reset_index(drop=True).set_axis(list(map(str, range(frame.shape[1]))), axis=1)
    others = {place: cells for place, cells in plain.items() if not _survives(cells)}
    table = pa.Table.from_pandas(plain.drop(columns=list(others)), preserve_index=False)
    return [table, others, frame.columns, frame.index]


def frame_of(
    table: pa.Table, others: dict[str, pd.Series], names: pd.Index, index: pd.Index
) -> pd.DataFrame:
    stored = table.to_pandas() if table.num_columns else pd.DataFrame(index=range(len(index)))
    frame = pd.concat([stored, pd.DataFrame(others)], axis=1) if others else stored
    return frame[list(map(str, range(len(names))))].set_axis(names, axis=1).set_axis(index)


def table_bytes(table: pa.Table) -> bytes:
    sink = pa.BufferOutputStream()
    with pa.ipc.new_file(sink, table.schema) as writer:
        writer.write_table(table)
    return bytes(sink.getvalue())


def table_of(data: bytes) -> pa.Table:
    table = pa.ipc.open_file(data).read_all()
    table.validate(full=True)  # compiled code trusts the table's offsets
    return table


def _survives(cells: pd.Series) -> bool:
    """Whether a column comes back from Arrow as it was. Python objects come back as other types."""
    if cells.dtype == object:
        return False
    if cells.dtype in ("float64", "int64", "bool"):
        return True
    try:
        table = pa.Table.from_pandas(cells.to_frame(), preserve_index=False)
        back = table_of(table_bytes(table)).to_pandas().iloc[:, 0]
    except (pa.ArrowException, TypeError, ValueError):
        return False
    return bool(back.dtype == cells.dtype and back.equals(cells))
