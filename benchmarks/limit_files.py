"""Training files that reach one limit of docs/files.md, given the amount of what it counts."""

import gzip
import io
import zipfile

import numpy as np
import openpyxl
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet
from openpyxl.utils import get_column_letter

MEGABYTE = 2**20
_SHEET = "xl/worksheets/sheet1.xml"
_NAMESPACE = "http://schemas.openxmlformats.org/spreadsheetml/2006/main"


def numbers(rows, columns=3, **others):
    """A label `y`, the `others`, and as many normal numbers as make up the `columns`."""
    rng = np.random.default_rng(0)
    values = rng.normal(size=(columns - 1 - len(others), rows)).round(2)
    label = pa.array(["no", "yes"]).take((values[0] > rng.logistic(size=rows)).astype(int))
    return pa.table({"y": label, **{f"x{n}": each for n, each in enumerate(values)}, **others})


def sentences(rows, length):
    """Different texts of one length, in made-up words whose frequencies follow Zipf's law."""
    rng = np.random.default_rng(0)
    words = rng.integers(ord("a"), ord("z") + 1, size=(20_000, 6), dtype=np.uint8)
    words[:, -1] = ord(" ")
    letters = np.empty((rows, length), np.uint8)
    for part in np.array_split(letters, rows // 10_000 + 1):
        drawn = (len(words) ** rng.random((len(part), length // 6 + 1))).astype(int)
        part[:] = words[drawn].reshape(len(part), -1)[:, :length]
    letters[:, -1] = ord("s")
    return pa.array(letters.view(f"S{length}").ravel()).cast(pa.string())


def _remarks(length):
    """Short texts, and a last one of this length."""
    return sentences(199, 60).to_pylist() + sentences(1, length).to_pylist()


def long_cell(characters):
    return numbers(200, 4, remark=_remarks(characters))


def long_line(characters):
    short = numbers(200)
    rest = characters - len(_as_text(short).splitlines(keepends=True)[-1]) - 100
    lengths = [rest // 100 + (n < rest % 100) for n in range(100)]
    return numbers(200, 103, **{f"remark{n}": _remarks(each) for n, each in enumerate(lengths)})


def classes(count):
    labels = np.arange(3 * count) % count
    table = numbers(len(labels), 11).drop_columns("y")
    table = table.set_column(0, "x0", pc.add(table["x0"], labels))
    return table.append_column("y", pa.array([f"class {label}" for label in labels]))


def categories(count):
    return numbers(4 * count, 4, town=[f"town {n % count}" for n in range(4 * count)])


def free_text(megabytes):
    """Rows of just under 2 kB as text."""
    return numbers(512 * megabytes, 4, remark=sentences(512 * megabytes, 2032))


def long_ids(megabytes):
    """Rows of just under 1 kB as text."""
    serials = pa.array(range(1024 * megabytes)).cast(pa.large_string())
    return numbers(len(serials), 4, id=pc.utf8_lpad(serials, 1008, "p"))


def repeated_ids(megabytes):
    """Twenty ids of 64 kB, whose further copies take so many megabytes."""
    rows = 20 + 16 * megabytes
    return numbers(rows, 4, id=[f"{row % 20:p>65536}" for row in range(rows)])


def sparse(cells):
    """100 columns, of which 97 are filled only at the top, as a small workbook can hold them."""
    rows = -(-cells // 100)
    rare = pa.array(np.arange(rows), mask=np.arange(rows) > 50)
    return numbers(rows, 100, **{f"rare{n}": rare for n in range(97)})


def write(table, path, *, titles=0, megabytes=None):
    """Write in the format of the name. A workbook stops at the row that fills the `megabytes`."""
    if path.suffix == ".parquet":
        pyarrow.parquet.write_table(table, path)
    elif path.suffix == ".xlsx":
        _write_workbook(table, path, titles, megabytes)
    else:
        with gzip.open(path, "wb", 1) if path.suffix == ".gz" else path.open("wb") as stream:
            stream.write(b"A title\n" * titles)
            stream.write(_as_text(table))


def _as_text(table):
    stream = io.BytesIO()
    pyarrow.csv.write_csv(table, stream, pyarrow.csv.WriteOptions(quoting_style="none"))
    return stream.getvalue()


def _write_workbook(table, path, titles, megabytes):
    """The sheet's XML is written here, since a library would take minutes."""
    openpyxl.Workbook().save(empty := io.BytesIO())
    room = megabytes * MEGABYTE - 30_000 if megabytes else np.inf  # the other parts take 17 kB
    letters = [get_column_letter(n + 1) for n in range(table.num_columns)]
    with (
        zipfile.ZipFile(empty) as parts,
        zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as book,
    ):
        for name in set(parts.namelist()) - {_SHEET}:
            book.writestr(name, parts.read(name))
        with book.open(_SHEET, "w") as sheet:
            size = f"A1:{letters[-1]}{titles + 1 + len(table)}"
            start = f'<worksheet xmlns="{_NAMESPACE}"><dimension ref="{size}"/><sheetData>'
            sheet.write(start.encode())
            for number, row in enumerate(_rows(table, titles), start=1):
                cells = (
                    _cell(f"{letter}{number}", value)
                    for letter, value in zip(letters, row, strict=False)
                    if value is not None
                )
                room -= sheet.write(f'<row r="{number}">{"".join(cells)}</row>'.encode())
                if room < 0:
                    break
            sheet.write(b"</sheetData></worksheet>")


def _rows(table, titles):
    yield from [["A title"]] * titles
    yield table.column_names
    for batch in table.to_batches(10_000):
        yield from zip(*(column.to_pylist() for column in batch), strict=True)


def _cell(place, value):
    if isinstance(value, str):
        return f'<c r="{place}" t="inlineStr"><is><t>{value}</t></is></c>'
    return f'<c r="{place}"><v>{value}</v></c>'
