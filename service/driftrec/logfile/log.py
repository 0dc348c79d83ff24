"""A log of events as columns, which is what every reader and the generator produce."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Log:
    """Events in time order. Users, items and types are numbered in order of first appearance."""

    users: NDArray[np.int32]
    items: NDArray[np.int32]
    types: NDArray[np.int32]
    times: NDArray[np.float64] | None  # Unix seconds; None where the file has no time
    values: NDArray[np.float64] | None  # NaN where an event has none
    user_ids: list[str]
    item_ids: list[str]
    type_names: list[str]  # lower case; "" for an event with no type

    def __len__(self) -> int:
        return len(self.users)
