"""Experiments, and who has been exposed to each. A user is known by the id of their account."""

from bisect import bisect_right
from itertools import accumulate

import numpy as np
from xxhash import xxh3_64_intdigest

from driftrec.engine.facts.ids import Ids
from driftrec.kernels.arrays import copy_of, zeros
from driftrec.schema.records import Split

MAX_EXPERIMENTS = 100


class Experiment:
    def __init__(self, split: Split) -> None:
        self.split = split
        self.models = list(split.arms)  # the first is the control
        self.users = Ids()
        self.arms, self.times = zeros(0, np.int8), zeros(0, np.float64)  # by row of `users`
        self.parked_outcomes = zeros((0, 3), np.float64)  # zero for the users in memory
        self.unjudged: set[int] = set()  # rows that a report has yet to look at
        self._ends = [end / sum(split.arms.values()) for end in accumulate(split.arms.values())]

    def arm_of(self, user: str) -> int:
        """It is drawn by a hash, and kept from the first exposure on, so that a login keeps it."""
        if (row := self.users.find(user)) is not None:
            return int(self.arms[row])
        draw = xxh3_64_intdigest(f"{self.split.name} {self.split.started} {user}".encode()) / 2**64
        return min(bisect_right(self._ends, draw), len(self._ends) - 1)

    def expose(self, user: str, arm: int, time: float) -> None:
        if self.users.find(user) is not None:
            return
        if (row := self.users.add(user)) == len(self.arms):
            more = 0, 64 + row // 2
            self.arms, self.times = np.pad(self.arms, more), np.pad(self.times, more)
            self.parked_outcomes = np.pad(self.parked_outcomes, (more, (0, 0)))
        self.arms[row], self.times[row], self.parked_outcomes[row] = arm, time, 0
        self.unjudged.add(row)

    def drop(self, user: str, heir: str | None = None) -> None:
        """An heir who has no arm yet takes the user's place."""
        if (row := self.users.find(user)) is not None:
            self.users.release(row)
            if heir is not None:
                self.expose(heir, int(self.arms[row]), float(self.times[row]))

    def frozen(self) -> tuple[list[str], np.ndarray, np.ndarray]:
        """The id, the arm and the first exposure of each row. A free row has no id."""
        rows = len(self.users.names)
        return self.users.names.copy(), copy_of(self.arms[:rows]), copy_of(self.times[:rows])


class Experiments:
    def __init__(self) -> None:
        self.named: dict[str, Experiment] = {}
        self.running: dict[str | None, Experiment] = {}  # by placement; None stands for all

    def at(self, placement: str) -> Experiment | None:
        return self.running.get(placement) or self.running.get(None)

    def start(self, split: Split) -> str | None:
        """Returns the reason, if it is refused. A repeat is harmless."""
        if held := self.named.get(split.name):
            wanted = list(split.arms.items()), split.placement, None
            if wanted == (list(held.split.arms.items()), held.split.placement, held.split.ended):
                return None
            return f"the experiment {split.name} exists and would lose its results; use a new name"
        if len(self.named) >= MAX_EXPERIMENTS:
            return f"a service keeps up to {MAX_EXPERIMENTS} experiments; forget an old one first"
        for placement, other in self.running.items() if split.ended is None else ():
            if None in (placement, split.placement) or placement == split.placement:
                return (
                    f"the experiment {other.split.name} is running on the same lists; end it first"
                )
        self.named[split.name] = Experiment(split)
        self._find_running()
        return None

    def end(self, name: str, time: float, forgets: bool) -> None:
        if forgets:
            self.named.pop(name, None)
        elif (experiment := self.named.get(name)) and experiment.split.ended is None:
            experiment.split.ended = time
        self._find_running()

    def drop_user(self, user: str, heir: str | None = None) -> None:
        for experiment in self.named.values():
            experiment.drop(user, heir)

    def using(self, model: str) -> str | None:
        """The name of a running experiment that has this model as an arm."""
        return next((x.split.name for x in self.running.values() if model in x.models), None)

    def _find_running(self) -> None:
        self.running = {x.split.placement: x for x in self.named.values() if x.split.ended is None}
