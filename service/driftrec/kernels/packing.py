"""Rows of whole numbers in few bytes, where each row is much like the one before it.

A row is a mask of the columns that differ from the last row, seven bits to a byte. For each such
column, a byte then says which bytes of the difference are not zero, and those bytes follow.
"""

from driftrec.kernels.arrays import Array
from driftrec.kernels.jit import kernel, wide

MOST_BYTES_A_CELL = 10


@kernel
def pack_rows(rows: Array, counts: Array, text: Array, ends: Array) -> None:
    """Each group of so many rows is packed on its own, and ends in `text` where `ends` says."""
    first = at = 0
    for group in range(len(counts)):
        for row in range(first, first + counts[group]):
            mask = 0
            for column in range(rows.shape[1]):
                mask |= (rows[row, column] != rows[row - 1, column] * (row > first)) << column
            while mask > 127:
                text[at], mask, at = mask & 127 | 128, mask >> 7, at + 1
            text[at], at = mask, at + 1
            for column in range(rows.shape[1]):
                change = rows[row, column] ^ rows[row - 1, column] * (row > first)
                if change:
                    head, text[at], at = at, 0, at + 1
                    for place in range(8):
                        if change >> 8 * place & 255:
                            text[at], at = change >> 8 * place & 255, at + 1
                            text[head] |= 1 << place
        first, ends[group] = first + counts[group], at


@kernel
def unpack_rows(text: Array, counts: Array, rows: Array) -> None:
    """The reverse, for the texts of these groups one after another."""
    first = at = 0
    for group in range(len(counts)):
        for row in range(first, first + counts[group]):
            mask = shift = 0
            while shift == 0 or text[at - 1] > 127:
                mask, shift, at = mask | (wide(text[at]) & 127) << shift, shift + 7, at + 1
            for column in range(rows.shape[1]):
                cell = rows[row - 1, column] * (row > first)
                if mask >> column & 1:
                    head, at = text[at], at + 1
                    for place in range(8):
                        if head >> place & 1:
                            cell, at = cell ^ wide(text[at]) << 8 * place, at + 1
                rows[row, column] = cell
        first += counts[group]
