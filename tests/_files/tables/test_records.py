import csv
import io
import re

import pytest

from pnml._files.tables.reading import read_training
from tests._files.tables.making import cells_of, workbook

NAMES = ["id", "sex", "age", "answer"]
RECORDS = [[f"P{n}", str(n % 2 + 1), str(30 + n), ["yes", "no"][n % 3 > 0]] for n in range(8)]
NAMED = [
    [name, *row[1:]]
    for name, row in zip(["Al", "Bo", "Cy", "Di", "Ed", "Flo", "Gus", "Hal"], RECORDS, strict=True)
]
WORDS = [[["agree", "disagree"][n >> bit & 1] for bit in range(4)] for n in range(12)]
QUESTIONS = ["Who are you?", "Are you a man?", "How old are you?", "Would you come back?"]
IMPORT_IDS = [f'{{"ImportId":"QID{n}"}}' for n in range(4)]


@pytest.fixture(params=["t.csv", "t.xlsx"])
def table(request, source):
    def make(*parts, **options):
        rows = [NAMES, *(row for part in parts for row in part)]
        csv.writer(stream := io.StringIO()).writerows(rows)
        content = workbook(data=rows) if request.param == "t.xlsx" else stream.getvalue()
        return source(content, request.param, **options)

    return make


@pytest.mark.parametrize(
    ("above", "records", "below"),
    [
        ([QUESTIONS, IMPORT_IDS], RECORDS, []),
        ([QUESTIONS, IMPORT_IDS], WORDS, []),
        ([QUESTIONS, IMPORT_IDS], RECORDS[:1], []),
        ([QUESTIONS], WORDS, []),
        ([QUESTIONS], NAMED, []),
        ([["", "", "years", ""]], RECORDS, []),
        ([["-", "(1 or 2)", "[a]", "yes/no"]], RECORDS, []),
        ([], RECORDS, [[], ["", "Key"], ["", "1 is a man"], ["", "2 is a woman"]]),
        ([], NAMED, [[], ["Key"], ["", "1", "man"], ["", "2", "woman"]]),
        ([], RECORDS * 20, [["Source: the ward's records"], ["* estimated"]]),
        ([], NAMED, [["Source: the ward's records"]]),
        (
            [],
            RECORDS,
            [["Mean", "1.5", "33.5", ""], ["SD", "0.5", "2.4", ""], ["n", "8", "8", "8"]],
        ),
        ([], NAMED, [["Average", "1.5", "33.5", ""], ["Max", "2", "37", ""]]),
        ([], NAMED, [[], ["Total (n = 8)", "12", "268", "NA"], [], ["Printed by Jo"]]),
    ],
)
def test_rows_that_are_no_records_are_skipped_with_a_note(table, notes, above, records, below):
    assert [*cells_of(table(above, records, below), "answer").values()] == records
    assert ("under the header" in "".join(notes)) == bool(above)
    assert ("below the table" in "".join(notes)) == bool(below)


@pytest.mark.parametrize(
    "rows",
    [
        [["P0", "refused", "refused", "maybe"], *RECORDS],
        [["Zoe", "refused", "refused", "maybe"], *NAMED],
        [["", "", "", "maybe"], *RECORDS],
        [["often", "never", "unsure", "rarely"], *WORDS, ["seldom", "always", "no", "yes"]],
        [*RECORDS, [], ["P9", "", "", ""]],
        [*NAMED, ["Zoe", "", "", ""]],
        [*NAMED, ["Max", "1", "40", "no"]],
        [*RECORDS, ["Late arrivals:", "", "", ""], ["P9", "1", "50", ""]],
        [["Total", "1", "2", ""], *NAMED, ["Total", "3", "4", ""]],
    ],
)
def test_an_odd_record_is_kept(table, rows):
    assert [*cells_of(table(rows), "answer").values()] == [row for row in rows if row]


def test_a_summary_that_may_be_a_name_is_kept_and_said(source, notes):
    content = "name,x,y\n" + "".join(f"{row[0]},1,2\n" for row in NAMED) + "Max,1,2\n"
    assert len(cells_of(source(content), "y")) == 9
    assert "row 10: reading the row marked 'max' as a record. Pass --rows :9" in notes[0]


def test_rows_replaces_the_guess_at_either_end(table):
    parts = [["", "", "years", ""]], RECORDS, [["Total", "12", "268", ""]]
    assert [*cells_of(table(*parts, rows=slice(2, None)), "answer")] == [*range(2, 11)]
    assert [*cells_of(table(*parts, rows=slice(None, 11)), "answer")] == [*range(3, 12)]
    assert [*cells_of(table(*parts, rows=slice(5, 6)), "answer")] == [5, 6]


@pytest.mark.parametrize(
    ("above", "below"),
    [
        ([["P0", "coded", "years", "yes"]], []),
        (
            [],
            [
                [],
                ["site", "beds", "staff", "open"],
                ["Hull", "4", "9", "yes"],
                ["York", "5", "8", "no"],
            ],
        ),
    ],
)
def test_where_the_table_ends_is_unclear_the_advice_works(table, above, below):
    with pytest.raises(ValueError, match="is not a number") as caught:
        read_training(table(above, RECORDS, below), target="answer")
    ends = re.search(r"--rows (\d*):(\d*) ", str(caught.value)).groups()
    rows = slice(*(int(end) if end else None for end in ends))
    training = read_training(table(above, RECORDS, below, rows=rows), target="answer")
    assert training.features["age"].tolist() == [*range(30, 38)]


def test_a_second_table_is_read_under_its_own_header(table):
    second = [[], NAMES[::-1], ["no", "60", "1", "P9"]]
    assert read_training(table(RECORDS, second, rows=slice(12, 12)), target="answer").features[
        "age"
    ].tolist() == [60]


def test_a_file_that_was_cut_short_is_refused(source):
    with pytest.raises(ValueError, match=r"row 4.*the row has 1 cell"):
        cells_of(source("id,x,z,y\nP1,2,3,a\nP2,4,5,b\nP3"), "y")


@pytest.mark.parametrize("start", ["", "\ufeff"])
def test_the_header_of_a_second_file_is_no_record(source, notes, start):
    part = f'{start}"town","y"\n' + "York,a\nHull,b\n" * 3
    assert read_training(source(part * 2), target="y").target.tolist() == ["a", "b"] * 6
    assert re.search("row 8: skipped 1 row like the header.*--rows 2:", notes[0])
    assert len(read_training(source(None, rows=slice(2, None)), target="y").target) == 13


def test_a_record_may_equal_a_header_of_numbers(source):
    assert len(read_training(source("0,1\n1,0\n0,1\n1,1\n"), target="1").target) == 3
