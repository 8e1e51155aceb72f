import datetime
import io

import openpyxl
import pandas as pd
import pytest

from pnml._features.layout import Column
from pnml._files.tables import blocks
from pnml._files.tables.reading import read_training
from pnml._files.tables.schema import Schema
from tests._files.tables.making import cells_of, new_rows, repacked, workbook

DAYS = [datetime.datetime(2023, 3, day, 6 * (day % 2)) for day in range(1, 7)]
DATED = [["day", "y"], *([day, "a"] for day in DAYS)]


def book(source, *replacements, **contents):
    return source(repacked(workbook(**contents), *replacements), "b.xlsx")


def test_a_choice_of_sheets_is_left_to_the_user(source):
    content = workbook(first=[["x", "y"], [1, "a"]], second=[["x", "y"], [2, "a"]])
    with pytest.raises(ValueError, match=r"'first', 'second'.*--sheet"):
        read_training(source(content, "b.xlsx"), target="y")
    with pytest.raises(ValueError, match="no sheet 'third'"):
        read_training(source(content, "b.xlsx", sheet="third"), target="y")
    chosen = read_training(source(content, "b.xlsx", sheet="Second"), target="y")
    assert chosen.features["x"].tolist() == [2]


@pytest.mark.parametrize("engine", ["openpyxl", "xlsxwriter"])
@pytest.mark.parametrize(("cell", "is_said"), [("=A2*2", True), (2, False)])
def test_formulas_without_values_are_said_aloud(source, notes, engine, cell, is_said):
    table = source(None, "b.xlsx")
    pd.DataFrame({"x": [1], "z": [cell], "y": ["a"]}).to_excel(table.path, engine=engine)
    read_training(table, target="y")
    assert ("has formulas" in "".join(notes)) is is_said


def test_a_merged_cell_fills_what_it_covers(source, notes):
    rows = [
        ["Plots"],
        ["site", "rain", None, "y"],
        [None, "May", "June"],
        ["Hill", 1, 2, "a"],
        [None, 3, None, "b"],
        ["Vale", 5, 6, "a"],
        [],
        [None, 7, 8, "b"],
        ["Source: the farm"],
    ]
    merged = ["A1:D1", "A2:A3", "B2:C2", "D2:D3", "A4:A5", "B5:C5", "A6:A7", "D6:D7", "A9:D9"]
    table = book(source, data=rows, merged=merged)
    assert list(read_training(table, target="y").features) == ["site", "May", "June"]
    assert cells_of(table, "y") == {
        4: ["Hill", "1", "2", "a"],
        5: ["Hill", "3", "3", "b"],
        6: ["Vale", "5", "6", "a"],
        8: ["", "7", "8", "b"],
    }
    assert "merged cell" in "".join(notes)


@pytest.mark.parametrize(
    "replacements",
    [
        [("xl/styles.xml", "styles.xml"), ('Target="styles.xml"', 'Target="/styles.xml"')],
        [
            ("schemas.openxmlformats.org/(spreadsheetml)/2006", r"purl.oclc.org/ooxml/\1"),
            ("schemas.openxmlformats.org/(officeDocument)/2006", r"purl.oclc.org/ooxml/\1"),
            ("<workbook ", '<workbook conformance="strict" '),
            ('t="n"><v>44987</v>', 't="d"><v>2023-03-02</v>'),
        ],
    ],
    ids=["styles elsewhere", "strict"],
)
def test_other_programs_workbooks_keep_their_dates(source, replacements):
    table = book(source, *replacements, data=DATED)
    assert read_training(table, target="y").features["day"].tolist() == DAYS


@pytest.mark.parametrize("lost", [1, 4])
@pytest.mark.parametrize("year", [1899, 1904])
def test_dates_that_lost_their_format_are_dates(source, lost, year):
    zero = datetime.datetime(1899, 12, 30) if year == 1899 else datetime.datetime(1904, 1, 1)

    def with_numbers(count):
        made = openpyxl.Workbook()
        made.epoch = zero
        for number, (day, y) in enumerate(DATED):
            made.active.append(
                [(day - zero) / datetime.timedelta(1) if 0 < number <= count else day, y]
            )
        made.save(stream := io.BytesIO())
        return source(stream.getvalue(), "b.xlsx")

    training = read_training(with_numbers(lost), target="y")
    assert training.features["day"].tolist() == DAYS
    assert new_rows(with_numbers(6), training.schema)[0]["day"].tolist() == DAYS


def test_a_year_among_dates_is_not_taken_for_a_count_of_days(source):
    with pytest.raises(ValueError, match="row 8, column 'day': '2019' is not a date"):
        read_training(book(source, data=[*DATED, [2019, "b"]]), target="y")


@pytest.mark.parametrize(
    ("number_format", "number", "shown"),
    [
        ("000", 7, "007"),
        ("000;@", 7, "007"),
        ("00;[Red]-00", 7, "7"),
        ("00000-000", 1234567, "01234-567"),
        (r"000\-00\-0000", 12345678, "012-34-5678"),
        ('"P"000', 12345, "P12345"),
        ("(000) 000-0000", 5551234567, "(555) 123-4567"),
        ('00" kg"', 7, "7"),
        ("0.00", 7, "7"),
        ('"$"00', 7, "7"),
    ],
)
def test_a_code_is_read_as_shown(source, number_format, number, shown):
    table = book(
        source,
        data=[["id", "x", "y"], [number, number, "a"]],
        formats={"A:A": number_format, "B:B": number_format},
    )
    training = read_training(table, target="y", ids=["id"])
    assert training.ids["id"].tolist() == [shown]
    assert training.features["x"].tolist() == [number if shown == "7" else shown]
    as_number = Schema(columns=(Column(0, "x", "number"),))
    assert new_rows(table, as_number)[0]["x"].tolist() == [number]


def test_an_escaped_carriage_return_does_not_split_a_category(source):
    table = book(source, data=[["x", "y"], ["red", "a"], ["red_x000D_\n", "b"], ["a_x0041_", "b"]])
    assert read_training(table, target="y").features["x"].tolist() == ["red", "red", "a_x0041_"]


def test_elapsed_times_are_durations(source):
    times = [datetime.timedelta(hours=hours) for hours in (36.25, 0.5)]
    table = book(
        source, data=[["x", "y"], *([time, time] for time in times)], formats={"A:A": "[h]:mm"}
    )
    training = read_training(table, target="y")
    assert training.features["x"].tolist() == times
    assert training.target.tolist() == [36.25, 0.5]
    stored = pd.DataFrame({"x": times}).to_parquet()
    for new in (table, source("x\n36:15\n0:30:00\n"), source(stored, "n.parquet")):
        assert new_rows(new, training.schema)[0]["x"].tolist() == times


def test_an_error_in_a_cell_is_no_gap(source):
    with pytest.raises(ValueError, match="row 3, column 'x': '#DIV/0!'"):
        read_training(book(source, data=[["x", "y"], [1, "a"], ["#DIV/0!", "b"]]), target="y")


def test_a_formatted_cell_far_to_the_right_does_not_widen_the_rows(source):
    table = book(
        source, (r'(<row r="(\d+)".*?)</row>', r'\1<c r="XFD\2" s="0"/></row>'), data=DATED
    )
    with blocks.open_table(table, ["y"], ()) as opened:
        assert {len(row) for row in opened.header.grid.below(opened.header)} == {2}
