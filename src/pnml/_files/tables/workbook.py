"""The sheets of a workbook as rows of cells, as a person sees them. openpyxl reads the file."""

import io
import re
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any
from zipfile import ZIP_DEFLATED, ZipFile

from pnml._files.tables import limits
from pnml._files.tables.header import Grid, Header, is_filled
from pnml._files.tables.source import Source
from pnml._files.words import fold, listing

_LAST_ROW = 1_048_576
_MARGIN = 20  # columns beyond the header in which stray cells are still noticed
_STRICT = {
    b"purl.oclc.org/ooxml/spreadsheetml/": b"schemas.openxmlformats.org/spreadsheetml/2006/",
    b"purl.oclc.org/ooxml/officeDocument/": b"schemas.openxmlformats.org/officeDocument/2006/",
}
_MERGED = re.compile(rb"""mergeCell\s+ref=["']([A-Z]+\d+:[A-Z]+\d+)""")
_VALUE_END = re.compile(rb"</(?<!></)(?:\w+:)?[vt]>")  # of a value that is not empty
_CONTROL = re.compile("_x00([01][0-9A-F])_", re.IGNORECASE)
# Zeros with fixed text before or between them, as in 00000-000 or "P"000.
_CODE_FORMAT = re.compile(
    r'(?=[^;]*00)(?:(?:"[a-zA-Z#/ ()-]*"|\\[a-zA-Z./ ()-]|[-() ])*+0)++(?=(;@)?$)'
)


class Code(str):
    """A whole number as its cell shows it, such as 01234-567."""

    number: int


@contextmanager
def open_workbook(source: Source) -> Iterator[list[Grid]]:
    """The sheets that may hold the table, with the values that their formulas last had."""
    from openpyxl.reader.excel import ExcelReader

    with source.path.open("rb") as stream, warnings.catch_warnings():
        # openpyxl warns of styles and extensions that it skips. None holds a value.
        warnings.filterwarnings("ignore", module="openpyxl")
        with _blame(source):
            archive = ZipFile(stream)
        if (size := sum(part.file_size for part in archive.infolist())) > limits.WORKBOOK_BYTES:
            raise source.fault(
                f"it unpacks to {size >> 20:,} MB, and the limit is "
                f"{limits.WORKBOOK_BYTES >> 20} MB. Save the sheet as CSV or Parquet."
            )
        with _blame(source):
            reader = ExcelReader(_usual_form(archive), read_only=True, data_only=True)
            reader.read()
            parts = {sheet.name: link.target for sheet, link in reader.parser.find_sheets()}
            # Scripts write formulas without their values, and ask to have them worked out.
            settings = (name for name in archive.namelist() if name.startswith("xl/workbook"))
            is_stale = any(b'fullCalcOnLoad="1"' in archive.read(name) for name in settings)
        yield [
            _grid(source, sheet, partial(reader.archive.read, parts[sheet.title]), is_stale)
            for sheet in _eligible(source, reader.wb.worksheets)
        ]


def _blame(source: Source) -> Any:
    causes = "It may be damaged, protected by a password, or another kind of file under this name."
    return source.blame("not a readable workbook", causes)


def _usual_form(archive: ZipFile) -> Any:
    """openpyxl knows neither Strict Open XML, nor styles that are stored under another name."""
    from openpyxl.packaging.manifest import Manifest
    from openpyxl.xml.constants import ARC_CONTENT_TYPES, ARC_STYLE, STYLES_TYPE
    from openpyxl.xml.functions import fromstring

    styles = Manifest.from_tree(fromstring(archive.read(ARC_CONTENT_TYPES))).find(STYLES_TYPE)
    styles = styles.PartName.lstrip("/") if styles else ARC_STYLE
    links = b"".join(archive.read(name) for name in archive.namelist() if name.endswith(".rels"))
    if styles == ARC_STYLE and not any(name in links for name in _STRICT):
        return archive.fp
    with ZipFile(stream := io.BytesIO(), "w", ZIP_DEFLATED, compresslevel=1) as copy:
        for name in set(archive.namelist()) - ({ARC_STYLE} - {styles}):
            content = archive.read(name)
            for strict, usual in _STRICT.items():
                content = content.replace(strict, usual)
            copy.writestr(ARC_STYLE if name == styles else name, content)
    return stream


def _eligible(source: Source, sheets: list[Any]) -> list[Any]:
    if name := source.sheet or source.preferred_sheet:
        known = {str(number): sheet for number, sheet in enumerate(sheets, start=1)}
        known |= {fold(sheet.title): sheet for sheet in sheets}
        if fold(name) in known:
            return [known[fold(name)]]
        if source.sheet:
            titles = listing([sheet.title for sheet in sheets], most=20)
            raise source.fault(f"there is no sheet {name!r}. It has {titles}.")
    return [sheet for sheet in sheets if sheet.sheet_state == "visible"]


def _grid(source: Source, sheet: Any, xml: Callable[[], bytes], is_stale: bool) -> Grid:
    from openpyxl.utils import range_boundaries

    sheet.reset_dimensions()  # some programs record a size that would cut the table short
    merged: dict[int, list[tuple[range, int]]] = defaultdict(list)  # columns and last row, by row
    # When it reads row by row, openpyxl does not give the merged cells.
    with _blame(source):
        content = xml()
        for cells in set(_MERGED.findall(content, content.rfind(b"sheetData>"))):
            left, top, right, bottom = range_boundaries(cells.decode())
            merged[top].append((range(left - 1, right), bottom))
    is_stale, length = is_stale and b"</f>" in content, _count_filled_rows(content)

    def skim(header: Header, columns: int) -> None:
        above = source.rows.start - 1 if source.rows.start else sum(map(bool, top[: header.row]))
        if not source.rows.stop:
            source.check_size(length - above, columns)

    def below(header: Header) -> Iterator[list[Any]]:
        if len(sheet.parent.worksheets) > 1:
            source.note(f"reading sheet {sheet.title!r}.")
        if is_stale:
            source.note(
                "it has formulas that no spreadsheet program has calculated, and they may be "
                "read as gaps or zeros. Open the workbook in one, and save it."
            )
        if merged and max(merged) > header.row:
            source.note("reading a merged cell's value in each row and column that it covers.")
        return rows(min_row=header.row + 1, max_col=len(header.names) + _MARGIN)

    rows = partial(_rows, source, sheet, merged)
    top = list(rows(max_row=limits.ROWS_ABOVE_HEADER + 1))
    return Grid(top, below, skim, sheet=sheet.title, day_zero=sheet.parent.epoch)


def _count_filled_rows(content: bytes) -> int:
    rows = end = 0
    while end >= 0 and (value := _VALUE_END.search(content, end)):
        rows, end = rows + 1, content.find(b"row>", value.end())
    return rows


def _rows(
    source: Source, sheet: Any, merged: dict[int, list[tuple[range, int]]], **bounds: int
) -> Iterator[list[Any]]:
    """Rows without their empty ends. Below the header, merged cells also spread sideways."""
    covered: dict[int, tuple[Any, int]] = {}  # by column: a merged cell's value, and its last row
    with _blame(source):
        for number, row in enumerate(sheet.iter_rows(**bounds), start=bounds.get("min_row", 1)):
            if number > _LAST_ROW:
                raise ValueError(f"a row beyond {_LAST_ROW:,}")
            cells = ["" if cell.value is None else _shown(cell) for cell in row]
            filled = len(cells) - cells.count("")
            for columns, last in merged.get(number, ()):
                if columns[0] < len(cells) and is_filled(value := cells[columns[0]]):
                    # A cell that is alone in its row is a heading, and no value of each column.
                    reach = len(cells) - columns[0] if filled > 1 and "min_row" in bounds else 1
                    covered |= dict.fromkeys(columns[:reach], (value, last))
            # A row with nothing of its own is the lower half of a tall one, and stays blank.
            if not filled:
                cells.clear()
            elif covered := {column: at for column, at in covered.items() if at[1] >= number}:
                cells += [""] * (max(covered) + 1 - len(cells))
                for column, (value, _) in covered.items():
                    cells[column] = value
            while cells and cells[-1] == "":
                cells.pop()
            yield cells


def _shown(cell: Any) -> Any:
    value = cell.value
    if type(value) is str and "_x00" in value:
        return _CONTROL.sub(lambda found: chr(int(found[1], 16)), value)
    if type(value) is int and value >= 0 and (form := _CODE_FORMAT.match(cell.number_format or "")):
        first, *rest = re.sub(r'["\\]', "", form[0]).split("0")
        digits = str(value).zfill(len(rest))
        spare = len(digits) - len(rest)  # those beyond the pattern go to its first zero
        code = Code(first + digits[:spare] + "".join(map(str.__add__, digits[spare:], rest)))
        code.number = value
        return code
    return value
