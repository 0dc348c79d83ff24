"""An item's content as a row of terms: its words and labels, each packed into 32 bits.

Bits 12 to 31 are a hash of the term, never 0, bits 7 to 11 its field, and the rest a weight.
A row's terms come first, and zeros fill it up.
"""

from driftrec.kernels.jit import inlined, wide

TERMS = 40  # in a row
HASHES, FIELDS, HEAVIEST = 1 << 20, 32, 127
HASH_SHIFT, FIELD_SHIFT = 12, 7
TITLE, DESCRIPTION, EMBEDDING, CATEGORIES, PROPERTIES = KINDS = range(
    5
)  # later fields are properties


@inlined
def hash_of(term: int) -> int:
    return wide(term) >> HASH_SHIFT


@inlined
def field_of(term: int) -> int:
    return wide(term) >> FIELD_SHIFT & FIELDS - 1


@inlined
def kind_of(term: int) -> int:
    return min(field_of(term), PROPERTIES)


@inlined
def weight_of(term: int) -> int:
    return wide(term) & HEAVIEST
