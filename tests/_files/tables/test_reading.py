import csv
import datetime
import io
import re
import shlex
import zipfile

import numpy as np
import pandas as pd
import pytest

from pnml._features.layout import Column
from pnml._files.tables import blocks, limits
from pnml._files.tables.reading import read_training
from pnml._files.tables.schema import Schema
from tests._files.tables.making import new_rows, workbook

ROWS = [
    ["id", "age", "albumin", "site", "visit", "outcome"],
    ["007", "61", "3.5", "Zürich", "2024-01-15", "alive"],
    ["008", "45", "", "São Paulo", "2024-02-03", "dead"],
    ["009", "70", "2.125", "Leeds, UK", "2023-11-30", "alive"],
    ["010", "52", "-4.1", "Zürich", "", "dead"],
    ["011", "38", "1250.5", "", "2024-05-06", "alive"],
]
EXPECTED = pd.DataFrame(
    {
        "age": [61.0, 45, 70, 52, 38],
        "albumin": [3.5, np.nan, 2.125, -4.1, 1250.5],
        "site": ["Zürich", "São Paulo", "Leeds, UK", "Zürich", np.nan],
        "visit": np.array(
            ["2024-01-15", "2024-02-03", "2023-11-30", "NaT", "2024-05-06"], "datetime64[us]"
        ),
    }
)


def as_text(rows=ROWS, **options):
    stream = io.StringIO()
    csv.writer(stream, **{"lineterminator": "\n", **options}).writerows(rows)
    return stream.getvalue()


def changed(column, change, rows=ROWS):
    position = rows[0].index(column)
    return [rows[0]] + [[*r[:position], change(r[position]), *r[position + 1 :]] for r in rows[1:]]


def dated(pattern):
    def respell(cell):
        return cell and datetime.date.fromisoformat(cell).strftime(pattern)

    return as_text(changed("visit", respell))


def assert_clean(features, ids):
    assert ids.iloc[:, 0].tolist() == ["007", "008", "009", "010", "011"]
    features = features.rename(columns=str.lower).reset_index(drop=True)
    features["site"] = features["site"].tolist()
    pd.testing.assert_frame_equal(features[EXPECTED.columns], EXPECTED)


COMMAS = changed("albumin", lambda cell: cell.replace(".", ","))
STORED = changed("albumin", lambda cell: float(cell) if cell else None, changed("age", int))
STORED = changed("visit", lambda c: datetime.date.fromisoformat(c) if c else None, STORED)
SAME = {
    "clean": as_text(),
    "semicolons": as_text(delimiter=";"),
    "tabs": as_text(delimiter="\t"),
    "decimal commas": as_text(COMMAS, delimiter=";"),
    "quoted decimal commas": as_text(COMMAS),
    "thousands commas": as_text().replace("1250.5", '"1,250.5"'),
    "thousands points": as_text(COMMAS, delimiter=";").replace("1250", "1.250"),
    "thousands spaces": as_text(COMMAS, delimiter=";").replace("1250", "1\xa0250"),
    "minus sign": as_text().replace("-4.1", "\N{MINUS SIGN}4.1"),
    "full-width digits": as_text().replace("3.5", "\uff13\uff0e\uff15"),
    "byte-order mark": as_text().encode("utf-8-sig"),
    "cp1252": as_text().encode("cp1252"),
    "utf-16": as_text(delimiter="\t").encode("utf-16"),
    "crlf": as_text(lineterminator="\r\n"),
    "cr": as_text(lineterminator="\r"),
    "title": "Trial export\n\nTarget,outcome\n" + as_text(),
    "padded title": "outcome;;;;;\n;;;;;\n" + as_text(COMMAS, delimiter=";"),
    "title over semicolons": "Trial, 2024\nA, B\nC\n\n" + as_text(COMMAS, delimiter=";"),
    "title over quoted tabs": "A\nB\nC\n" + as_text(delimiter="\t", quoting=csv.QUOTE_ALL),
    "title over tabs": "A\nB\nC\n" + as_text(delimiter="\t"),
    "delimiter line": "sep=;\n" + as_text(delimiter=";"),
    "blank rows": as_text([*ROWS[:3], [], [""] * 6, ["  "], *ROWS[3:], [], [""] * 6]),
    "empty columns": as_text([[*row, "", ""] for row in ROWS]),
    "unnamed index": as_text([[n or "", *row] for n, row in enumerate(ROWS)]),
    "totals": as_text([*ROWS, ["Total", "266", "1252.025", "", "", ""]]),
    "spaces": as_text([[f" {cell} " for cell in row] for row in ROWS]),
    "header case": as_text([[name.upper() for name in ROWS[0]], *ROWS[1:]]),
    "category case": as_text().replace("-4.1,Zürich", "-4.1,ZU\u0308RICH"),
    "column order": as_text([row[::-1] for row in ROWS]),
    **{
        f"gap {gap}": as_text([[cell or gap for cell in row] for row in ROWS])
        for gap in ["NA", "n/a", "NaN", "NULL", "#N/A", "?", "-", "."]
    },
    **{
        f"dates {pattern}": dated(pattern)
        for pattern in ["%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y", "%Y/%m/%d", "%d-%b-%y", "%B %d, %Y"]
    },
    "text.xlsx": workbook(data=ROWS),
    "stored.XLSX": workbook(notes=[["About"]], data=[["Title"], *([None, *r] for r in STORED)]),
    "stored.parquet": pd.DataFrame(STORED[1:], columns=ROWS[0]).to_parquet(),
}


@pytest.mark.parametrize("form", SAME)
def test_an_ordinary_file_reads_like_a_clean_one(source, form):
    schema = read_training(source(as_text()), target="outcome", ids=["id"]).schema
    name = form if form.startswith(("text.", "stored.")) else "a #1 [*]? é.csv"
    training = read_training(source(SAME[form], name), target="outcome", ids=["id"])
    assert_clean(training.features, training.ids)
    assert training.target.tolist() == ["alive", "dead", "alive", "dead", "alive"]
    assert_clean(*new_rows(source(None, name), schema))


TICKS = '"1,2",a\n"2,5",b\n3,a\n"1,3",b\n'
REFUSED = {
    f"x,y\n{TICKS}": "row 2, column 'x': '1,2' is ambiguous.*--text x.*--decimal ,",
    "": "it is empty",
    "x,y\n": "a header and no rows",
    "x,outcom\n1,a\n": "no column 'y'",
    'x,y\n"1,234",a\n2,b\n': r"row 2, column 'x': '1,234' is ambiguous.*--decimal",
    'x,y\n1.5,a\n"1,234",b\n': r"row 3, column 'x': '1,234' is ambiguous",
    "x;y\n1.234;a\n2;b\n": r"'1.234' is ambiguous",
    "x,y\n01/02/2024,a\n03/04/2024,b\n": r"row 2, column 'x'.*01 February 2024.*--dates",
    "x,y\n13/02/2024,a\n02/13/2024,b\n03/04/2024,b\n": "row 4.*ambiguous",
    "x,y\n1,a\n<0.1,b\n<0.1,b\n": r"row 3, column 'x': '<0.1' is not a number.*--missing.*--text",
    "x,y\n1,a\n2,b\n#DIV/0!,b\n": r"row 4, column 'x': '#DIV/0!' is not a number",
    "x,y\n1,a\n2,b\ninf,b\n": "row 4.*not a number",
    "x,y\n12%,a\n12,b\n": "row 3.*marked %",
    "x,y\n2024-01-01,a\n2024-01-02,a\n2024-02-30,b\n": "row 4.*not a date",
    "x,z,y\n1,2,a\n1,b\n": "row 3, column 'y'.*2 cells.*--pad-rows",
    "x,z,y\n1,2,a\n1,2,5,b\n": "row 3.*4 cells",
    'x,y,z\n1,a,"open\n2,b,c\n3,a,c\n': "row 2, column 'z'.*quotation mark",
    "x,X ,y\n1,2,a\n": "row 1: columns 1 and 2 are both called.*--drop",
    "x,y\n1,\n2,NA\n": "no row has a value",
    "y\na\nb\n": "no column is left",
    f"x,y\n{'a' * (limits.CELL_CHARACTERS + 1)},a\n": "row 2, column 'x'.*limit",
    "x," * limits.COLUMNS + "y\n": "columns, and the limit",
}


@pytest.mark.parametrize("content", REFUSED, ids=range(len(REFUSED)))
def test_what_is_ambiguous_is_refused_with_its_place(source, content):
    with pytest.raises(ValueError, match=rf"table\.csv.*{REFUSED[content]}"):
        read_training(source(content), target="y")


@pytest.mark.parametrize(
    ("content", "options", "expected"),
    [
        ('x,y\n"1,234",a\n2,b\n', {"decimal": ","}, [1.234, 2]),
        ('x,y\n"1,234",a\n2,b\n', {"decimal": "."}, [1234, 2]),
        ("x;z;y\n1,234;0,5;a\n2;1;b\n", {}, [1.234, 2]),
        ("x,y\n1.234,a\n2,b\n", {}, [1.234, 2]),
        ("x,y\n<0.1,a\n2,b\n-999,b\n", {"missing": ("<0.1", "-999")}, [np.nan, 2, np.nan]),
        ("x,y\n-999.000,a\n2.5,b\n", {"missing": ("-999",)}, [np.nan, 2.5]),
        ("y,x\na,1\nb\n", {"pad_rows": True}, [1, np.nan]),
        ("x,y\n12%,a\n50 %,b\n", {}, [0.12, 0.5]),
        ('x,y\n"$1,200.50",a\n-$3,b\n', {}, [1200.5, -3]),
        ("x,y\n01/02/2024,a\n", {"dates": "day-first"}, [pd.Timestamp("2024-02-01")]),
        (
            "x,y\n01/02/2024 1:30 PM,a\n",
            {"dates": "month-first"},
            [pd.Timestamp("2024-01-02 13:30")],
        ),
        ("x,y\n2024-01-02T03:00+02:00,a\n", {}, [pd.Timestamp("2024-01-02 01:00")]),
        ("A\nB\nC\nx;y\n1;a\n", {"delimiter": ";"}, [1]),
        ("x,y\nЖизнь,a\n".encode("koi8-r"), {"encoding": "koi8-r"}, ["Жизнь"]),
        ("x,y\n+,a\n-,b\nNone,b\n", {}, ["+", "-", "None"]),
        ("x,z,y\n99,99,a\n2,1,b\n", {"missing": ("X=99",)}, [np.nan, 2]),
        ("x,z,y\n99,99,a\n2,1,b\n", {"missing": ("z=99",)}, [99, 2]),
        ("x,y\n99.0,a\n2.5,b\n", {"missing": ("x=99",)}, [np.nan, 2.5]),
        ("x,y\n<=5,a\n2,b\n3,a\n", {"missing": ("x=<=5",)}, [np.nan, 2, 3]),
        ("x,y\nn=0,a\nred,b\n", {"missing": ("n=0",)}, [np.nan, "red"]),
        (f"x,y\n{TICKS}", {"decimal": ","}, [1.2, 2.5, 3, 1.3]),
        ('x,y\n"1,5",a\n"2,5",b\n5,a\n', {}, [1.5, 2.5, 5]),
        ('x,y\n"1,25",a\n"2,50",b\n"1,75",a\n', {}, [1.25, 2.5, 1.75]),
        ('x,z,y\n"1,2","7,1",a\n"2,3",1,b\n3,1,a\n', {}, [1.2, 2.3, 3]),
        ("x,y\nit's,a\nit\u2019s,b\n", {}, ["it's", "it's"]),
        ("x,y\n02139,a\n10001,b\n", {}, ["02139", "10001"]),
    ],
)
def test_an_option_or_other_cells_settle_the_reading(source, content, options, expected):
    values = read_training(source(content, **options), target="y").features["x"]
    np.testing.assert_equal(values.tolist(), expected)


@pytest.mark.parametrize(
    "content", [",colour,y\nP1,red,n\nP2,blue,y\n", "400,410,420,y\n1,2,3,n\n1,NA,1e-5,y\n"]
)
def test_a_label_spelled_like_the_target_does_not_become_the_header(source, content):
    assert read_training(source(content), target="y").target.tolist() == ["n", "y"]


@pytest.mark.parametrize(("values", "is_said"), [(20, True), (3, False)])
def test_amounts_with_units_are_said_to_be_categories(source, notes, values, is_said):
    read_training(source("x,y\n" + "".join(f"{n}.5 kg/m2,a\n" for n in range(values))), target="y")
    assert ("row 2, column 'x': cells such as '0.5 kg/m2'" in "".join(notes)) is is_said


def test_text_keeps_cells_as_typed(source):
    training = read_training(source("x,y\nAa,1\naa,2\nNA,3\n"), target="y", text=["X"])
    assert training.features["x"].tolist() == ["Aa", "aa", "NA"]


def test_labels_keep_their_zeros_and_booleans_have_one_spelling(source):
    assert read_training(source("x,y\n1,01\n2,10\n"), target="y").target.tolist() == ["01", "10"]
    stored = pd.DataFrame({"x": [1, 2, 3], "y": [True, None, False]}).to_parquet()
    assert read_training(source(stored, "t.parquet"), target="y").target.tolist() == [
        "True",
        "False",
    ]


def test_labels_may_mix_numbers_and_words(source):
    table = source("x,y\n1,1\n2,2\n3,3a\n")
    assert read_training(table, target="y", task="classification").target.tolist() == [
        "1",
        "2",
        "3a",
    ]


def test_every_choice_is_said_aloud(source, notes):
    content = "Title,,\nx,gap,y\nZürich,,a\n\nZÜRICH,,a.\nZürich,,\n".encode("cp1252")
    assert len(read_training(source(content), target="y").features) == 2
    said = "\n".join(notes)
    for fact in ["--encoding", "header is row 2", "1 blank row", "'y': row 6", "'ZÜRICH'", "'gap'"]:
        assert fact in said
    assert "row 5, column 'y': 'a.' is read as another category" in said


def test_new_rows_take_the_training_types_and_conventions(source):
    training = read_training(
        source("stage;dose;day;y\n2a;0,5;13/01/2024;a\nIII;1;;b\n"), target="y"
    )
    schema = Schema.from_json(training.schema.to_json(), training.schema.columns)
    features, _ = new_rows(source("day;note;DOSE;stage\n01/02/2024;hm;1,250;4\n"), schema)
    assert features.iloc[0].tolist() == ["4", 1.25, pd.Timestamp("2024-02-01")]
    with pytest.raises(ValueError, match="row 2, column 'dose': 'high' is not a number"):
        new_rows(source("day,dose,stage\n,high,4\n"), schema)
    with pytest.raises(ValueError, match=r"no column 'dose'\. Did you mean 'doses'\?.*--drop dose"):
        new_rows(source("day,doses,stage\n,1,4\n"), schema)


def test_the_record_of_columns_in_format_1_keeps_its_meaning(source):
    """Saved models hold this record, so it must never need editing."""
    usual = {"categories": [], "as_typed": False, "grouped": False, "symbol": ""}
    columns = [
        {"name": "cost", "kind": "number", "convention": ",", "grouped": True, "symbol": "€"},
        {"name": "day", "kind": "date", "convention": "month-first"},
        {"name": "site", "kind": "text", "convention": None, "categories": ["Leeds"]},
        {"name": "code", "kind": "text", "convention": None, "as_typed": True},
    ]
    record = {"target": "y", "ids": ["id"], "missing": ["-9"]}
    of_model = (
        Column(0, "cost", "number"),
        Column(1, "day", "date"),
        Column(2, "site", "category", ("Leeds", None)),
        Column(3, "code", "category"),
    )
    schema = Schema.from_json({**record, "columns": [usual | c for c in columns]}, of_model)
    content = "id;cost;day;site;code\n07;1.250 €;01/02/2024;LEEDS;NA\n08;-9;;;\n"
    features, ids = new_rows(source(content), schema)
    assert features.iloc[0].tolist() == [1250, pd.Timestamp("2024-01-02"), "Leeds", "NA"]
    assert features.iloc[1].isna().all()
    assert ids["id"].tolist() == ["07", "08"]


@pytest.mark.parametrize("form", ["decimal commas", "stored.parquet"])
def test_the_size_of_a_block_changes_nothing(source, monkeypatch, form):
    schema = read_training(source(as_text()), target="outcome", ids=["id"]).schema
    monkeypatch.setattr(blocks, "BLOCK_ROWS", 1)
    assert_clean(*new_rows(source(SAME[form], form), schema))


def test_a_workbook_that_misstates_its_size_is_read_whole(source):
    stream = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(SAME["text.xlsx"])) as old, zipfile.ZipFile(stream, "w") as new:
        assert b'ref="A1:F6"' in old.read("xl/worksheets/sheet1.xml")
        for name in old.namelist():
            new.writestr(name, old.read(name).replace(b'ref="A1:F6"', b'ref="A1:F3"'))
    assert len(read_training(source(stream.getvalue(), "b.xlsx"), target="outcome").target) == 5


def test_a_workbook_past_the_limit_is_refused(source, monkeypatch):
    monkeypatch.setattr(limits, "WORKBOOK_BYTES", 1000)
    with pytest.raises(ValueError, match="unpacks to"):
        read_training(source(SAME["text.xlsx"], "b.xlsx"), target="outcome")


@pytest.mark.parametrize("name", ["text.xlsx", "stored.parquet"])
def test_a_damaged_file_is_named(source, name):
    with pytest.raises(ValueError, match=f"{name}: not a readable"):
        read_training(source(SAME[name][:-40], name), target="outcome")
    with pytest.raises(ValueError, match=f"{name}: it is empty"):
        read_training(source(b"", name), target="outcome")


@pytest.mark.parametrize(
    "cell", ["not taken, as the patient didn't come to the clinic that week", "a=b"]
)
def test_the_advice_for_a_stray_cell_works(source, cell):
    content = f'x,y\n1,a\n2,b\n"{cell}",a\n3,b\n'
    with pytest.raises(ValueError, match="is not a number") as caught:
        read_training(source(content), target="y")
    (advised,) = shlex.split(re.search("--missing (.*), or read", str(caught.value))[1])
    values = read_training(source(content, missing=(advised,)), target="y").features["x"]
    np.testing.assert_equal(values.tolist(), [1, 2, np.nan, 3])


def test_a_gap_code_of_one_column_is_remembered_and_a_slip_is_said(source, notes):
    table = source("age,trust,y\n99,99,a\n40,2,b\n", missing=("trust=99", "agee=40"))
    schema = read_training(table, target="y").schema
    assert ["Did you mean 'age'?" in note for note in notes] == [True]
    features, _ = new_rows(source("age,trust\n99,99\n"), schema)
    np.testing.assert_equal(features.iloc[0].tolist(), [99, np.nan])


@pytest.mark.parametrize("negative", ["(1.50)", "$(1,200.00)", "1.50-"])
def test_an_accountants_negative_is_neither_a_category_nor_called_a_gap(source, negative):
    with pytest.raises(ValueError, match=r"row 3, column 'x'.*minus sign in front, or .*--text x"):
        read_training(source("x\ty\n2.5\ta\n" + f"{negative}\tb\n" * 3), target="y")
