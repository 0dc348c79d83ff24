import copy
from typing import NamedTuple

import numba
import numpy as np

from driftrec.kernels.references import Reference


class Pair(NamedTuple):
    low: float
    high: float


class Part(NamedTuple):
    is_on: bool
    cube: np.ndarray


class State(NamedTuple):
    count: int
    rate: np.float32
    pair: Pair
    blocks: tuple
    part: Part
    empty: np.ndarray


@numba.njit
def read_and_write(state):
    cube = state.part.cube
    cube[1, 2, 3] += 1
    numbers = state.count, state.rate, state.pair, len(state.blocks), state.part.is_on
    return numbers, cube[1].sum(), cube.shape, cube.strides, state.empty.shape


def test_a_reference_reads_as_its_state_and_a_copy_has_its_own_arrays():
    cube = np.arange(24, dtype=np.int16).reshape(2, 3, 4)
    state = State(
        -7, np.float32(0.1), Pair(1.5, np.inf), (0, 0), Part(True, cube), np.zeros((0, 5))
    )
    expected = read_and_write(copy.deepcopy(state))
    assert read_and_write(copy.deepcopy(Reference(state))) == expected
    assert cube[1, 2, 3] == 23
    assert read_and_write(Reference(state)) == expected
    assert cube[1, 2, 3] == 24
