import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from driftrec.engine.facts import parked
from driftrec.engine.facts.events import DTYPES
from driftrec.kernels.packing import MOST_BYTES_A_CELL, pack_rows, unpack_rows

COLUMNS = 10
CELLS = st.sampled_from([0, 0, 1, 256, -1]) | st.integers(-(2**63), 2**63 - 1)


def plainly_packed(rows):
    text, last = b"", [0] * COLUMNS
    for row in rows:
        changes = [
            (a ^ b).to_bytes(8, "little", signed=True) for a, b in zip(row, last, strict=True)
        ]
        mask, last = sum(any(change) << n for n, change in enumerate(changes)), row
        text += bytes([mask] if mask < 128 else [mask % 128 + 128, mask // 128])
        for change in filter(any, changes):
            text += bytes([sum(bool(x) << n for n, x in enumerate(change)), *filter(None, change)])
    return text


@given(
    st.lists(st.lists(st.lists(CELLS, min_size=COLUMNS, max_size=COLUMNS), max_size=4), max_size=4)
)
def test_rows_are_packed_as_the_format_says_and_come_back(groups):
    rows = np.array([row for group in groups for row in group], np.int64).reshape(-1, COLUMNS)
    counts = np.array(list(map(len, groups)), np.int64)
    text, ends = np.empty(MOST_BYTES_A_CELL * rows.size, np.uint8), np.empty_like(counts)
    pack_rows(rows, counts, text, ends)
    assert [x.tobytes() for x in np.split(text, ends)[:-1]] == list(map(plainly_packed, groups))
    unpack_rows(text, counts, again := np.empty_like(rows))
    assert np.array_equal(again, rows)


def test_every_stored_column_is_parked():
    assert set(parked._PACKED) - {"roles"} == DTYPES.keys() - {"users"}
