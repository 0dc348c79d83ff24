"""The engine for use within one Python process."""

import time
from collections.abc import Iterable, Mapping
from numbers import Real
from typing import Any

from driftrec.engine.fold import Engine
from driftrec.engine.learner import LAYOUT
from driftrec.engine.listing import Entry, ListRequest
from driftrec.errors import InputError
from driftrec.fields import MAX_LIST, MAX_VALUE, parse_id, parse_ids, parse_times, parse_type
from driftrec.kernels.arrays import finish
from driftrec.models import DEFAULT_MODEL, parse_spec
from driftrec.records import DEFAULT_WEIGHTS, Configure, Events, Merge

Id = str | int


class Recommender:
    """The service's model without the service. It stores nothing, and is for one thread.

    >>> recommender = Recommender("popular")
    >>> recommender.learn_many(["a", "b", "b"], ["tea", "tea", "jam"])
    >>> [entry.item for entry in recommender.recommend("a")]
    ['jam']
    """

    def __init__(
        self, model: str = DEFAULT_MODEL, weights: Mapping[str, float] | None = None
    ) -> None:
        spec = parse_spec(model)
        if not spec.model.online:
            raise InputError(f"{spec.name} is fitted in batches, and cannot learn from each event")
        given = {parse_type(name): float(weight) for name, weight in (weights or {}).items()}
        self._engine = Engine(Configure(str(spec), LAYOUT, DEFAULT_WEIGHTS | given))

    def learn(
        self,
        user: Id,
        item: Id,
        time: float | str | None = None,
        type: str = "",
        value: float | None = None,
    ) -> None:
        times, values = (None if given is None else [given] for given in (time, value))
        self.learn_many([user], [item], times, [type] if type else None, values)

    def learn_many(
        self,
        users: Iterable[Id],
        items: Iterable[Id],
        times: Iterable[float | str] | None = None,
        types: Iterable[str] | None = None,
        values: Iterable[Any] | None = None,
    ) -> None:
        """Learn events from columns, in the order given. With no times, they happen now."""
        now, user_ids = time.time(), parse_ids(list(users), "user")
        events = Events(
            user_ids,
            parse_ids(list(items), "item"),
            [now] * len(user_ids) if times is None else parse_times(list(times), now),
            None if types is None else list(map(parse_type, types)),
            None if values is None else list(map(_parse_rating, values)),
        )
        columns = (events.items, events.times, events.types, events.values)
        if any(column is not None and len(column) != len(user_ids) for column in columns):
            raise InputError("users, items, times, types and values must be of one length")
        finish(self._engine.apply(events))

    def recommend(
        self,
        user: Id | None = None,
        n: int = 10,
        *,
        history: Iterable[Id] = (),
        candidates: Iterable[Id] | None = None,
        exclude: Iterable[Id] = (),
        include_seen: bool = False,
        explain: bool = False,
    ) -> list[Entry]:
        """The best items for a user, a guest's history, or both. With neither: what is trending."""
        return self._list(
            n,
            user=None if user is None else parse_id(user, "user"),
            history=list(map(str, history)),
            candidates=None if candidates is None else list(map(str, candidates)),
            exclude=list(map(str, exclude)),
            include_seen=include_seen,
            explain=explain,
        )

    def similar(self, item: Id, n: int = 10) -> list[Entry]:
        return self._list(n, similar_to=parse_id(item, "item"))

    def _list(self, n: int, **options: Any) -> list[Entry]:
        if not 1 <= n <= MAX_LIST:
            raise InputError(f"n must be from 1 to {MAX_LIST:,}", field="n")
        return self._engine.recommend(ListRequest(now=time.time(), n=n, **options)).items


def _parse_rating(value: Any) -> float | None:
    """None and NaN stand for no rating."""
    if value is not None and (not isinstance(value, Real) or abs(float(value)) > MAX_VALUE):
        message = f"value must be a number up to {MAX_VALUE:,.0f} in size, not {value!r:.40}"
        raise InputError(message, field="value")
    return None if value is None else float(value)


def warm_up(spec: str) -> None:
    """Compile, or load from the cache, every kernel that a service with this model will call."""
    engine = Engine(Configure(spec, LAYOUT, DEFAULT_WEIGHTS))
    events = Events(["a", "b"], ["x", "y"], [0.0, 1.0], ids=["1", "2"])
    for record in (events, Merge("a", "b")):
        finish(engine.apply(record))
    for user in ("b", "stranger"):
        engine.recommend(ListRequest(user=user, now=0.0, seen_types=["view"]))
