import datetime

from hypothesis import given
from hypothesis import strategies as st

from pnml._files.tables.quantities import read_date, read_number


@given(st.floats(allow_nan=False, allow_infinity=False))
def test_a_printed_number_reads_back_under_its_own_convention(number):
    text = f"{number:,}"
    assert read_number(text)[0] == number
    assert read_number(text.translate(str.maketrans(".,", ",.")))[1] == number


@given(st.dates(datetime.date(1900, 1, 1), datetime.date(2100, 1, 1)))
def test_a_printed_date_reads_back_under_its_own_convention(day):
    seconds = (day - datetime.date(1970, 1, 1)).total_seconds()
    assert read_date(f"{day:%d/%m/%Y}")[0] == read_date(f"{day:%m-%d-%Y}")[1] == seconds
    assert read_date(f"{day:%d %b %Y}") == read_date(str(day)) == (seconds, seconds)
