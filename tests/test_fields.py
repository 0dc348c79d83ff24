from datetime import UTC, datetime

import pytest

from driftrec.errors import InputError
from driftrec.schema.fields import parse_ids, parse_type
from driftrec.schema.times import parse_expiry, parse_times

GOOD_IDS = ["007", "a/b", "50%", "...", "東京", " ", "no\xa0break", "é" * 512]
BAD_IDS = ["", ".", "..", "a\n", "\x00", "a\x7fb", "\x85"]


def parse_time(value):
    return parse_times([value], now=4e9)[0]


def test_ids_become_text_and_keep_every_digit():
    assert parse_ids([7, 2**64 - 1, *GOOD_IDS], "user") == ["7", "18446744073709551615", *GOOD_IDS]


@pytest.mark.parametrize("bad", [*BAD_IDS, "é" * 513])
def test_a_bad_id_is_refused_with_its_row_and_field(bad):
    with pytest.raises(InputError) as caught:
        parse_ids(["fine", bad], "item")
    assert (caught.value.row, caught.value.field) == (1, "item")


@pytest.mark.parametrize(
    "spelling",
    [
        1767348000,
        1767348000000,
        "1767348000",
        datetime(2026, 1, 2, 10),
        "2026-01-02T10:00:00Z",
        "2026-01-02 10:00",
        *(1767348000e6, 1767348000 * 10**9, "1767348000000000", "202601021000", 20260102100000),
        *("2026-01-02 11:00 BST", "2026-01-02 18:00:00 +0800 CST", "2026-01-02 05:00:00 EST"),
        *("Fri, 02 Jan 2026 10:00:00 GMT", "Fri Jan  2 11:00:00 CET 2026", "2.1.2026 10:00"),
        *("January 2nd, 2026 at 10:00 AM", "2026/01/02 11:00 Europe/Paris"),
        "Fri Jan 02 2026 11:00:00 GMT+0100 (Central European Standard Time)",
        "2026-01-02T11:00:00+01:00",
    ],
)
def test_every_spelling_of_a_time_means_the_same(spelling):
    assert parse_time(spelling) == 1767348000


@pytest.mark.parametrize(
    "bad",
    [
        "soon",
        "",
        "nan",
        "inf",
        10**400,
        "0001-01-01T00:00:00Z",
        "2026-01-02 10:00 CST",
        "2026-02-30",
        "2026-01-02 13:00 PM",
    ],
)
def test_a_bad_time_is_refused(bad):
    with pytest.raises(InputError, match="ISO 8601"):
        parse_time(bad)


def test_a_day_and_a_month_that_could_be_swapped_are_refused():
    with pytest.raises(InputError, match="the day or the month first"):
        parse_time("01/02/2026")


@pytest.mark.parametrize("spelling", ["20270131", 20270131, "2027-01-31", "9999-12-31T23:59:59Z"])
def test_an_expiry_reads_back_as_itself(spelling):
    seconds = parse_expiry(spelling, "expires")
    assert datetime.fromtimestamp(seconds, UTC).day == 31
    assert parse_expiry(seconds, "expires") == parse_expiry(seconds * 1000, "expires") == seconds


def test_a_type_ignores_case():
    assert parse_type(" Purchase") == "purchase"


def test_a_column_of_times_is_read_as_each_would_be():
    assert parse_times([1.0, 2.0], now=5.0) == [1, 2]
    assert parse_times([1.0, 9.0], now=5.0) == parse_times(["1", None], now=5.0) == [1, 5]
    with pytest.raises(InputError) as caught:
        parse_times([1.0, float("nan"), 2.0], now=5.0)
    assert caught.value.row == 1


def test_a_type_is_one_label_however_its_letters_are_encoded():
    assert parse_type("Aime\u0301") == parse_type("\uff41im\xe9") == "aim\xe9"
