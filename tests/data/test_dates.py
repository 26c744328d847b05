"""Inference and validation of date formats."""

from datetime import datetime

import pandas as pd
import pyarrow as pa
import pytest

from tastegraph.data.readers.source import read_tables
from tastegraph.errors import InputError

DATES = [datetime(2012, 1, 25), datetime(2012, 2, 3)]
TIMESTAMPS = [datetime(2012, 1, 25, 18), datetime(2012, 2, 3, 6)]


def read_dates(values, **options):
    table = pa.table({"user": ["u"] * len(values), "item": ["b"] * len(values), "stars": [3] * len(values)})
    return read_tables(table.append_column("date", pa.array(values)), **options).reviews["date"].to_pylist()


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (["2012-01-25", "2012-02-03"], DATES),
        (["2012/1/25", "2012/2/3"], DATES),
        (["25/01/2012", "03/02/2012"], DATES),
        (["1/25/12", "2/3/12"], DATES),
        (["03.02.2012"], DATES[1:]),
        (["25-Jan-12", "February 3, 2012"], DATES),
        (["20120125", "20120203"], DATES),
        ([day.date() for day in DATES], DATES),
        (["2012-01-25 18:00:00", "2012-02-03T06:00"], TIMESTAMPS),
        (["2012-01-25T18:00:00Z", "2012-02-03T07:00:00+01:00"], TIMESTAMPS),
        (["1/25/2012 6:00 PM", "2/3/2012 6:00 AM"], TIMESTAMPS),
        (["2012/01/26 2:00:00 AM GMT+8", "2012/02/03 1:00:00 AM GMT-5"], TIMESTAMPS),
        (["2012-01-25 23:30:00 GMT+5:30", "2012-02-03 08:00:00 UTC+02:00"], TIMESTAMPS),
        (["2012-01-25 20:00 utc +2", "2012-02-03 06:00:00 GMT"], TIMESTAMPS),
        (
            ["Wed Jan 25 2012 19:00:00 GMT+0100 (Central European Time)", "3 Feb 2012 01:00 GMT-0500"],
            TIMESTAMPS,
        ),
        (["1970-01-01", "1970-01-02"], [datetime(1970, 1, 1), datetime(1970, 1, 2)]),
        (["40933,75", "40942,25"], TIMESTAMPS),
        *(([1327514400 * unit, 1328248800 * unit], TIMESTAMPS) for unit in (1, 10**3, 10**6, 10**9)),
        (["1327514400", "1328248800.0"], TIMESTAMPS),
        (["", " "], [None, None]),
    ],
)
def test_date_formats_are_inferred(values, expected):
    assert read_dates(values) == expected


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (["01/01/2012", "03/02/2012"], "could have the day or the month first"),
        (["25/01/2012", "01/25/2012", "26/01/2012"], "not a date"),
        (["2012-01-25", "2012-13-01"], "not a date"),
        (["2012-01-25", "today"], "not a date"),
        (["2012-01-25", "2012-02-03 06:00 IST"], "not a date"),
        (["2012-01-25", "May 2012"], "not a date"),
        (["2012-01-25", "3-Feb"], "not a date"),
        (["2012-01-25", "########"], "not a date"),
        (["20120125", "20120230"], "not a date"),
        (["1327514400", "13282", "1328248800"], "not a Unix time"),
        (["1327514400", "1.32825E+09"], "not a number like"),
    ],
)
def test_ambiguous_or_invalid_dates_are_rejected(values, message):
    with pytest.raises(InputError, match=f"row 2: date .*{message}"):
        read_dates(values)


@pytest.mark.parametrize("unit", ["ns", "us", "ms"])
@pytest.mark.parametrize("as_text", [False, True])
def test_unix_times_converted_with_the_wrong_unit_are_rejected(unit, as_text):
    values = pd.Series(pd.to_datetime([1_600_000_000, 1_600_086_401], unit=unit))
    with pytest.raises(InputError, match=r"start of 1970.*wrong unit"):
        read_dates(values.astype(str) if as_text else values)
