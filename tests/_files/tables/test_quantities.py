import datetime
import math
import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pnml._files.tables.quantities import READERS, is_quantity, read_date, read_number


@settings(derandomize=True)
@given(st.floats(allow_nan=False, allow_infinity=False))
def test_a_printed_number_reads_back_under_its_own_convention(number):
    text = f"{number:,}"
    assert read_number(text)[0] == number
    assert read_number(text.translate(str.maketrans(".,", ",.")))[1] == number


@settings(derandomize=True)
@given(st.dates(datetime.date(1900, 1, 1), datetime.date(2100, 1, 1)))
def test_a_printed_date_reads_back_under_its_own_convention(day):
    seconds = (day - datetime.date(1970, 1, 1)).total_seconds()
    assert read_date(f"{day:%d/%m/%Y}")[0] == read_date(f"{day:%m-%d-%Y}")[1] == seconds
    assert read_date(f"{day:%d %b %Y}") == read_date(str(day)) == (seconds, seconds)


@pytest.mark.parametrize(
    ("zone", "hour"),
    [("GMT+1", 11), ("UTC-05:00", 17), ("GMT +0100", 11), ("CET+1", 11), ("+01", 11), ("GMT", 12)],
)
@pytest.mark.parametrize("day", ["2024-03-15", "15/03/2024", "15-Mar-24"])
def test_an_offset_counts_forward_from_utc(day, zone, hour):
    moment = datetime.datetime(2024, 3, 15, hour, tzinfo=datetime.UTC)
    assert read_date(f"{day} 12:00 {zone}")[0] == moment.timestamp()


def test_a_garbled_number_keeps_its_digits_or_is_no_number():
    rng, read = random.Random(0), 0
    for _ in range(20_000):
        text = "".join(rng.choices("0112345.,- '+$", k=rng.randint(1, 9)))
        for mark, value in zip(".,", read_number(text), strict=True):
            if not math.isnan(value):
                read += 1
                assert value == float(
                    "".join(c for c in text if c in "012345-" + mark).replace(",", ".")
                )
    assert read > 1000


def test_a_garbled_date_keeps_its_day_or_is_no_date():
    rng, read = random.Random(0), 0
    tails = [
        "1",
        "13",
        "2019",
        "30",
        ":",
        ":",
        " ",
        " ",
        ".",
        "pm",
        "T",
        "May",
        "Mon",
        "h",
        ",",
        "/",
    ]
    for _ in range(5000):
        year, month, day = rng.choice([1999, 2024]), rng.randint(0, 14), rng.randint(0, 33)
        start = rng.choice([f"{year}-{month:02}-{day:02}", f"{day}.{month}.{year}"])
        text = f"{start} {rng.randint(0, 30)}{''.join(rng.choices(tails, k=rng.randint(0, 4)))}"
        if not math.isnan(seconds := read_date(text)[0]):
            read += 1
            moment = datetime.datetime.fromtimestamp(seconds, datetime.UTC)
            assert (moment.year, moment.month, moment.day) == (year, month, day), text
    assert read > 100


@settings(derandomize=True)
@given(st.text("0123456789.,:-+/ eETZ%$²٣", max_size=30) | st.text(max_size=10))
def test_no_text_makes_a_reader_fail(text):
    values = [value for read in READERS.values() for value in read(text)]
    assert is_quantity(text) or not any(map(math.isfinite, values))
