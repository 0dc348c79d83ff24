"""Cursors, which carry all that paging needs."""

from array import array
from base64 import urlsafe_b64decode, urlsafe_b64encode

import numpy as np

from driftrec.errors import InputError
from driftrec.kernels.arrays import Array

MAX_PAGED = 2000  # items; a cursor names them all, and must fit in a URL


def write_cursor(listed: Array, page: list[int]) -> str:
    """A cursor is the slots of the items listed so far, so any replica can go on from it.

    A candidate that has no slot stands as -1 - its place among the candidates.
    """
    return urlsafe_b64encode(listed.tobytes() + array("i", page).tobytes()).decode().rstrip("=")


def read_cursor(cursor: str, item_count: int) -> Array:
    try:
        listed = np.frombuffer(bytearray(urlsafe_b64decode(cursor + "==")), np.int32)
    except ValueError:
        listed = None
    if listed is None or not 0 < len(listed) <= MAX_PAGED or listed.max() >= item_count:
        raise InputError("cursor is not the `next` of an earlier answer", field="cursor")
    return listed
