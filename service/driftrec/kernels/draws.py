"""Random numbers that depend only on a stream and a position in it (SplitMix64)."""

import numpy as np

from driftrec.kernels.jit import inlined

_STRIDE = np.uint64(0x9E3779B97F4A7C15)
_FIRST = np.uint64(0xBF58476D1CE4E5B9)
_SECOND = np.uint64(0x94D049BB133111EB)


@inlined
def draw(stream: np.uint64, position: int) -> np.uint64:
    """64 random bits, which also serve as a new stream."""
    bits = stream + np.uint64(position + 1) * _STRIDE
    bits = (bits ^ (bits >> np.uint64(30))) * _FIRST
    bits = (bits ^ (bits >> np.uint64(27))) * _SECOND
    return bits ^ (bits >> np.uint64(31))


@inlined
def below(stream: np.uint64, position: int, count: int) -> int:
    """A whole number from 0 to count - 1."""
    return int(np.int64((draw(stream, position) >> np.uint64(32)) * np.uint64(count)) >> 32)


@inlined
def uniform(stream: np.uint64, position: int) -> float:
    """A number from 0 up to 1."""
    return float(np.int64(draw(stream, position) >> np.uint64(11)) * 2.0**-53)
