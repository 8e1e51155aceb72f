import bz2
import csv
import gzip
import io
import lzma
import random
import re

import numpy as np
import pytest

from pnml._files.tables import text
from pnml._files.tables.reading import read_training
from tests._files.tables.making import cells_of, new_rows

WORDS = {
    "cp1252": ["°C", "Größe", "très élevé", "España", "µg/L", "don\u2019t know", "“so”", "€5"],
    "cp932": ["東京", "はい", "ポイント"],
    "cp949": ["서울", "남성"],
    "gb18030": ["北京", "是的"],
}


@pytest.mark.parametrize(("encoding", "word"), [(e, word) for e in WORDS for word in WORDS[e]])
@pytest.mark.parametrize("others", [1, 200])
def test_one_word_is_enough_to_tell_the_encoding(source, encoding, word, others):
    content = "n,x,y\n" + "".join(f"{n},{word},a\n" + f"{n},north,b\n" * others for n in range(3))
    assert cells_of(source(content.encode(encoding)), "y")[2][1] == word


def test_a_plain_start_is_taken_for_utf_8(source, notes, monkeypatch):
    monkeypatch.setattr(text, "_CHUNK", 300)
    rows = "".join(f"P{n},red,round,n\nQ{n},blue,tall,y\n" for n in range(20))
    table = source(f"id,colour,shape,y\n{rows}R,rosé,flat,n\n")
    assert read_training(table, target="y").features["colour"].iloc[-1] == "rosé"
    assert notes == []


def test_a_named_encoding_does_not_bring_back_the_byte_order_mark(source):
    table = source('"x","y"\n1,a\n'.encode("utf-8-sig"), encoding="utf-8")
    assert list(read_training(table, target="y").features) == ["x"]


def test_a_wrong_delimiter_is_kept_and_the_right_one_named(source):
    with pytest.raises(ValueError, match="Try --delimiter tab"):
        read_training(source("x\ty\n1\ta\n", delimiter=";"), target="y")


def test_a_gap_in_a_file_of_one_column_keeps_its_row(source):
    schema = read_training(source("x,y\n1,a\n"), target="y").schema
    features, _ = new_rows(source('x\n1\n""\n\n3\n'), schema)
    np.testing.assert_equal(features["x"].tolist(), [1, np.nan, 3])


@pytest.mark.parametrize(("suffix", "packer"), [("gz", gzip), ("bz2", bz2), ("xz", lzma)])
def test_compressed_text_is_read_unless_it_is_cut_short(source, suffix, packer):
    packed = packer.compress("x;y\n1,5;é\n".encode("cp1252"))
    assert cells_of(source(packed, f"t.csv.{suffix}"), "y") == {2: ["1,5", "é"]}
    with pytest.raises(ValueError, match=rf"t\.csv\.{suffix}: cannot be .*damaged"):
        cells_of(source(packed[:-12], f"t.csv.{suffix}"), "y")


STRAY = {
    "dittos": (",", [["P1", "Leeds", "3"], ["P2", '"', "4"], ["P3", '"', "5"]]),
    "dittos beside an odd cell": (",", [["1", "Leeds", "3"], ["x", '"', "a"], ["y", '"', "b"]]),
    "dittos in the last column": (";", [["P1", "3", "ok"], ["P2", "4", '"'], ["P3", "5", '"']]),
    "left open": (", ", [["P1", "a", "ok"], ["P2", "b", '"urgent'], ["P3", "c", "ok"]]),
    "closed by inches": (",", [["P1", "a", "3"], ["P2", '"big', "4"], ["P3", '5"', "6"]]),
    "closed in mid-cell": (",", [["P1", "a", "3"], ["P2", '"big', "4"], ["P3", '5" nail', "6"]]),
    "left open in a long file": (
        ",",
        [["1", "a", "b"], ["2", '"a', "b"], *[["3", "a" * 99, "b"]] * 1500],
    ),
}


@pytest.mark.parametrize("case", STRAY)
@pytest.mark.parametrize("pad_rows", [False, True])
def test_stray_quotation_marks_stop_the_reading_or_lose_no_row(source, case, pad_rows):
    mark, rows = STRAY[case]
    content = "".join(mark.join(row) + "\n" for row in [["id", "x", "y"], *rows])
    with pytest.raises(ValueError, match=r"row 3, column '[xy]'.*--line-breaks split"):
        cells_of(source(content, pad_rows=pad_rows), "y")
    assert [*cells_of(source(content, line_breaks="split"), "y").values()] == rows


def test_two_dittos_in_one_row_are_named(source):
    content = 'id,x,z,y\n1,a,b,c\n2,",",d\n'
    with pytest.raises(ValueError, match=r"row 3.*--line-breaks split"):
        cells_of(source(content, pad_rows=True), "y")
    assert cells_of(source(content, line_breaks="split"), "y")[3] == ["2", '"', '"', "d"]


@pytest.mark.parametrize("position", range(3))
@pytest.mark.parametrize("first", ["7", "P7", "Ann"])
@pytest.mark.parametrize("cell", ["12 High St\nLeeds,Yorks,UK", "Dear Sir,\nwell, yes, but\nJo"])
def test_a_cell_with_line_breaks_is_read(source, position, first, cell):
    rows = [
        ["id", "y"],
        *([f"{first}{'' if first == 'Ann' else n}", "ab"[n % 2]] for n in range(6)),
    ]
    for row, address in zip(rows, ["address", "Hull", cell, *["York"] * 4], strict=True):
        row.insert(position, address)
    csv.writer(stream := io.StringIO()).writerows(rows)
    assert [*cells_of(source(stream.getvalue()), "y").values()] == rows[1:]


def test_a_cell_that_holds_what_looks_like_rows_is_left_to_the_user(source):
    content = 'id,y,note\n1,a,"see\n2,b,above"\n3,a,ok\n'
    with pytest.raises(ValueError, match=r"row 2.*--line-breaks split.*--line-breaks keep"):
        cells_of(source(content), "y")
    assert cells_of(source(content, line_breaks="keep"), "y")[2] == ["1", "a", "see\n2,b,above"]
    assert len(cells_of(source(content, line_breaks="split"), "y")) == 3


AWKWARD = [
    *[
        "",
        "a",
        "Leeds, UK",
        "a;b",
        "a|b",
        "a\tb",
        '"',
        '5"',
        '"urgent',
        'say "hi"',
        "it's",
        " 'a 'a",
    ],
    *[
        "two\nlines",
        "a\r\nb,c,d",
        "1\n2,3\n4",
        "é",
        "-1,5",
        "007",
        "NA",
        "\\",
        "#1",
        "=A1",
        "Total",
    ],
]


def random_table(rng, cells):
    """Each row has an id, without which no reader could tell an odd row from a caption."""
    names = rng.sample(["x", "b c", "d,e", "f;g", "Größe"], rng.randint(0, 4))
    rows = [[f"P{n}", *(rng.choice(cells) for _ in names), rng.choice("ab")] for n in range(12)]
    order = rng.sample(range(len(names) + 2), len(names) + 2)
    table = [["id", *names, "y"], *rows[: rng.randint(1, 12)]]
    return [[row[position] for position in order] for row in table]


def read_back(source, rows, content, **options):
    """Whether the table was read. It may be refused, but it may not come back as another."""
    try:
        read = cells_of(source(content, **options), "y")
    except ValueError:
        return False
    assert read == {n: [cell.strip() for cell in row] for n, row in enumerate(rows[1:], 2)}, content
    return True


def test_random_tables_in_every_dialect_read_back(source):
    rng, read = random.Random(0), 0
    for _ in range(400):
        rows = random_table(rng, AWKWARD)
        csv.writer(
            stream := io.StringIO(),
            delimiter=rng.choice(",;\t|"),
            quoting=rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
        ).writerows(rows)
        # Only the ends of rows change, and not the breaks inside cells.
        ends = rng.choice(["\r\n", "\n", "\r"])
        content = re.sub("\r\n(?!b,c,d)", ends, stream.getvalue())
        content = content.encode(rng.choice(["utf-8", "utf-8-sig", "utf-16", "cp1252"]))
        read += read_back(source, rows, content)
        assert read_back(source, rows, content, line_breaks="keep")
    assert read > 380


def test_random_tables_with_unescaped_marks_are_read_or_refused(source):
    rng, read = random.Random(1), 0
    for _ in range(400):
        rows = random_table(
            rng, ['"', '5"', '"urgent', '5" nail', *["a", "b c", "3", "", "n/a"] * 4]
        )
        mark, plain = rng.choice([",", ", ", ";", "\t"]), str.maketrans(",;", "__")
        content = "".join(mark.join(cell.translate(plain) for cell in row) + "\n" for row in rows)
        read += read_back(source, rows, content)
    assert 100 < read < 400


def test_any_text_gives_a_table_or_a_message(source):
    rng, pieces = random.Random(2), [*',;\t"\n\r \0y', "y", "\n", "1", "x", "Total", "é", "\ufeff"]
    outcomes = set()
    for _ in range(500):
        table = source("".join(rng.choices(pieces, k=rng.randint(1, 25))), pad_rows=True)
        try:
            outcomes.add(len(read_training(table, target="y").target) > 0)
        except ValueError as error:
            outcomes.add("refused" if str(error).startswith(table.name) else str(error))
    assert outcomes == {True, "refused"}


@pytest.mark.parametrize("top", ['"A title\nx,y\n', '"x,y\n'])
@pytest.mark.parametrize("rows", [2, 900])
def test_a_stray_mark_that_hides_the_header_is_named(source, top, rows):
    content = top + f"{'a' * 200},b\n" * rows
    with pytest.raises(ValueError, match="stray, pass --line-breaks split"):
        cells_of(source(content), "y")
    assert len(cells_of(source(content, line_breaks="split"), "y")) == rows
