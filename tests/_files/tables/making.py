"""Making table files for the tests, and reading them back."""

import io
import re
import zipfile

import openpyxl
import pandas as pd

from pnml._files.tables.blocks import open_table
from pnml._files.tables.new_rows import read_new


def workbook(*, merged=(), formats=(), **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
        for cells in merged:
            sheet.merge_cells(cells)
        for column, number_format in dict(formats).items():
            for cell in sheet[column]:
                cell.number_format = number_format
    stream = io.BytesIO()
    book.save(stream)
    return stream.getvalue()


def new_rows(source, schema, **options):
    with read_new(source, schema, **options) as new:
        parts = list(new.blocks)
    return pd.concat(part.features for part in parts), pd.concat(part.ids for part in parts)


def repacked(content, *replacements):
    """A workbook with these replacements made in the names and the text of its parts."""
    stream = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(content)) as old, zipfile.ZipFile(stream, "w") as new:
        for name in old.namelist():
            part = old.read(name).decode()
            for pattern, replacement in replacements:
                name, part = (re.sub(pattern, replacement, text) for text in (name, part))
            new.writestr(name, part)
    return stream.getvalue()


def cells_of(source, *wanted):
    """The records as untyped text, by their row numbers."""
    with open_table(source, wanted, ()) as table:
        block = table.whole(table.names)
    columns = [block.cells(source, name).as_typed().to_pylist() for name in table.names]
    return dict(zip(block.rows.tolist(), map(list, zip(*columns, strict=True)), strict=True))
