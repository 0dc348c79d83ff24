"""Rules for the order of a list: boosts, ignored items, and caps on entries that share a value."""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from itertools import accumulate
from typing import Any

import numpy as np

from driftrec.engine.facts.facts import Facts
from driftrec.engine.learners.learner import Learner
from driftrec.engine.loops.answers import Selection
from driftrec.engine.queries.eligibility import every_item
from driftrec.engine.queries.filters import column_of, passing
from driftrec.kernels.arrays import Array
from driftrec.schema.filters import Boost, Cap

Ranked = tuple[list[int], list[float]]  # slots and scores, best first

_FORGIVEN, _FEWEST_IGNORED, _SINKING = 2.0, 3.0, 0.5  # ten impressions cost 32 places


class Ranking:
    """The model's best items of a selection, under the boosts and the user's impressions."""

    def __init__(self, facts: Facts, learner: Learner, boosts: Sequence[Boost] | None) -> None:
        self.is_personal = False
        self._facts, self._learner = facts, learner
        self._boosts = [
            (passing(facts.catalogue, boost.filter, every_item(facts), "boost"), boost.by)
            for boost in boosts or ()
        ]

    def __call__(self, selection: Selection, n: int) -> Ranked:
        """An ignored item sinks by places, since models' scores differ in scale."""
        facts, user = self._facts, selection.user
        if facts.impressions.is_empty or user < 0:
            return self._boosted(selection, n)
        if not (ignored := facts.impressions.counts_of(user, facts.time_of(user), _FEWEST_IGNORED)):
            return self._boosted(selection, n)
        slots, scores = self._boosted(selection, n + len(ignored) if n else 0)
        places = [
            place + _SINKING * max(0.0, ignored.get(slot, 0.0) - _FORGIVEN) ** 2
            for place, slot in enumerate(slots)
        ]
        order = sorted(range(len(slots)), key=places.__getitem__)[:n]
        return [slots[x] for x in order], list(accumulate((scores[x] for x in order), min))

    def _boosted(self, selection: Selection, n: int) -> Ranked:
        if not self._boosts:
            items, scores, self.is_personal = self._learner.best(selection, n)
            return items.tolist(), scores.tolist()
        entries: list[tuple[int, float]] = []
        for by, group in self._groups(selection).items():
            items, scores, self.is_personal = self._learner.best(
                selection._replace(allowed=group), n
            )
            is_count = self.is_personal and self._learner.spec.model.scores_counts
            scores = scores * by ** np.sign(scores) if is_count else scores + math.log2(by)
            entries += zip(items.tolist(), scores.tolist(), strict=True)
        best = sorted(entries, key=lambda entry: (-entry[1], entry[0]))[:n]
        return [slot for slot, _ in best], [score for _, score in best]

    def _groups(self, selection: Selection) -> dict[float, Array]:
        """The eligible items by the product of their boosts. Each group keeps the model's order."""
        groups = {1.0: every_item(self._facts, selection.allowed)}
        for boosted, by in self._boosts:
            before, groups = groups, {}
            for factor, group in before.items():
                for product, part in (factor * by, group & boosted), (factor, group & ~boosted):
                    if part.any() or (product == factor and not groups):
                        groups[product] = part | groups[product] if product in groups else part
        return groups


class Caps:
    """Counts a list's entries by value, those of its earlier pages too."""

    def __init__(self, facts: Facts, caps: Sequence[Cap], listed: Array) -> None:
        self._facts = facts
        self._caps: list[tuple[Any, int, Counter[Any]]] = [
            (column_of(facts.catalogue, name, "max_per"), most, Counter()) for name, most in caps
        ]
        for values in self._values(listed[listed >= 0]) if caps else ():
            self._count(values)

    def take(
        self, rank: Callable[[Selection, int], Ranked], selection: Selection, n: int
    ) -> Ranked:
        """The first n that fit. Each round rules out the values that are full, so it gains one."""
        if not self._caps:
            return rank(selection, n)
        slots: list[int] = []
        scores: list[float] = []
        while len(slots) < n:
            wanted, excluded = 4 * (n - len(slots)), np.array(slots, np.int32)
            narrower = selection._replace(
                allowed=self._without_full(selection.allowed),
                excluded=np.append(selection.excluded, excluded),
            )
            found, their_scores = rank(narrower, wanted)
            rows = zip(found, their_scores, self._values(np.array(found, np.int32)), strict=True)
            for slot, score, values in rows:
                if len(slots) < n and self._fits(values):
                    self._count(values)
                    slots.append(slot)
                    scores.append(min([score, *scores[-1:]]))
            if len(found) < wanted:
                break
        return slots, scores

    def _values(self, slots: Array) -> list[tuple[list[Any], ...]]:
        """For each item, its values under each cap."""
        by_cap = (
            [[] if x is None else x if isinstance(x, list) else [x] for x in column.get(slots)]
            for column, _, _ in self._caps
        )
        return list(zip(*by_cap, strict=True))

    def _fits(self, values: tuple[list[Any], ...]) -> bool:
        pairs = zip(self._caps, values, strict=True)
        return all(counts[value] < most for (_, most, counts), own in pairs for value in own)

    def _count(self, values: tuple[list[Any], ...]) -> None:
        for (_, _, counts), own in zip(self._caps, values, strict=True):
            counts.update(own)

    def _without_full(self, allowed: Array) -> Array:
        for column, most, counts in self._caps:
            if full := [value for value, count in counts.items() if count >= most]:
                allowed = every_item(self._facts, allowed)
                allowed = allowed ^ column.one_of(full, allowed)
        return allowed
