import re

import pytest

from driftrec.errors import InputError
from driftrec.fields import BAD_ID_PATTERN, parse_id, parse_ids, parse_time, parse_type

GOOD_IDS = ["007", "a/b", "50%", "...", "東京", " ", "no\xa0break", "é" * 512]
BAD_IDS = ["", ".", "..", "a\n", "\x00", "a\x7fb", "\x85"]


def test_ids_become_text_and_keep_every_digit():
    assert parse_ids([7, 2**64 - 1, *GOOD_IDS], "user") == ["7", "18446744073709551615", *GOOD_IDS]


@pytest.mark.parametrize("bad", [*BAD_IDS, "é" * 513])
def test_a_bad_id_is_refused_with_its_row_and_field(bad):
    with pytest.raises(InputError) as caught:
        parse_ids(["fine", bad], "item")
    assert (caught.value.row, caught.value.field) == (1, "item")


def test_the_pattern_agrees_with_the_parser():
    assert all(re.search(BAD_ID_PATTERN, text) for text in BAD_IDS)
    assert not any(re.search(BAD_ID_PATTERN, parse_id(text, "user")) for text in GOOD_IDS)


@pytest.mark.parametrize(
    "spelling",
    [
        1767348000,
        1767348000000,
        1767348000000000,
        1767348000000000000,
        "1767348000",
        "2026-01-02T10:00:00Z",
        "2026-01-02 10:00",
        "2026-01-02T11:00:00+01:00",
    ],
)
def test_every_spelling_of_a_time_means_the_same(spelling):
    assert parse_time(spelling) == 1767348000


@pytest.mark.parametrize("bad", ["soon", "", "nan", "inf", 10**400, "0001-01-01T00:00:00Z"])
def test_a_bad_time_is_refused(bad):
    with pytest.raises(InputError, match="ISO 8601"):
        parse_time(bad)


def test_a_type_ignores_case():
    assert parse_type(" Purchase") == "purchase"
