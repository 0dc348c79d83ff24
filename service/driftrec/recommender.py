"""The engine for use within one Python process."""

import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, Self
from zipfile import BadZipFile

import msgspec
import numpy as np
from numpy.lib.npyio import NpzFile

from driftrec import host_clock
from driftrec.engine.admission import Admission
from driftrec.engine.engine import Engine
from driftrec.engine.learners.build import parse_online_spec
from driftrec.engine.learners.learner import Learner
from driftrec.engine.loops.answers import NONE, Selection
from driftrec.engine.saving import capture, restore
from driftrec.engine.snapshot import Snapshot
from driftrec.errors import InputError, StoredDataError
from driftrec.kernels.arrays import Array, copy_of, finish
from driftrec.models import DEFAULT_MODEL
from driftrec.models.base import NEXT_ITEMS
from driftrec.schema.events import COLUMNS, parse_columns
from driftrec.schema.fields import DEFAULT_NAME, MAX_LIST, Id, parse_id, parse_type
from driftrec.schema.items import ItemInput, parse_item
from driftrec.schema.lists import Entry, ListRequest, parse_list_options
from driftrec.schema.ratings import FIVE_STARS, parse_scale
from driftrec.schema.records import Configure, ItemChanges
from driftrec.schema.times import Time

_COLUMN_OF = {column.field: name for name, column in COLUMNS.items()}


class Vectors(NamedTuple):
    ids: list[str]
    vectors: Array  # a row for each id


class Recommender:
    """The service's model without the service. It is for one thread.

    >>> recommender = Recommender("popular")
    >>> recommender.learn_many(["a", "b", "b"], ["tea", "tea", "jam"])
    >>> [entry.item for entry in recommender.recommend("a")]
    ['jam']
    """

    def __init__(
        self,
        model: str = DEFAULT_MODEL,
        weights: Mapping[str, float] | None = None,
        rating_scale: Sequence[float] = FIVE_STARS,
    ) -> None:
        given = {parse_type(name): float(weight) for name, weight in (weights or {}).items()}
        self._engine = Engine()
        spec, scale = str(parse_online_spec(model)), parse_scale(rating_scale)
        finish(self._engine.apply(Configure(spec, given, rating_scale=scale)))
        self._engine.finish_builds()

    def learn(
        self,
        user: Id,
        item: Id,
        time: Time | None = None,
        type: str = "",
        value: float | None = None,
        **fields: Any,
    ) -> None:
        given = {"time": time, "type": type or None, "value": value, **fields}
        columns = {_COLUMN_OF.get(name, name): [x] for name, x in given.items() if x is not None}
        self.learn_many([user], [item], **columns)

    def learn_many(
        self,
        users: Iterable[Id],
        items: Iterable[Id],
        times: Iterable[Time] | None = None,
        types: Iterable[str] | None = None,
        values: Iterable[Any] | None = None,
        **more: Iterable[Any] | None,
    ) -> None:
        """Learn events from columns. With no times, they happen now, in the order given."""
        if unknown := more.keys() - COLUMNS.keys():
            raise InputError(f"events have no {min(unknown)}; they have {', '.join(COLUMNS)}")
        given = {"users": users, "items": items, "times": times, "types": types, "values": values}
        columns = {name: list(cells) for name, cells in (given | more).items() if cells is not None}
        finish(self._engine.apply(parse_columns(columns, len(columns["users"]))))

    def put_items(self, items: Iterable[Mapping[str, Any]]) -> None:
        """Set the given fields of catalogue items, as `PUT /items` does."""
        try:
            given = msgspec.convert(list(items), list[ItemInput])
        except msgspec.ValidationError as error:
            raise InputError(str(error)) from None
        changes = [parse_item(msgspec.structs.asdict(x), row) for row, x in enumerate(given)]
        finish(self._engine.apply(Admission(self._engine.facts).admit(ItemChanges(changes))))

    def recommend(self, user: Id | None = None, n: int = 10, **options: Any) -> list[Entry]:
        """The best items for a user, a guest's `history`, or both. With neither: trending ones."""
        return self._list(None, {"user": user, "n": n, **options})

    def similar(self, item: Id, n: int = 10, **options: Any) -> list[Entry]:
        return self._list(parse_id(item, "item"), {"n": n, **options})

    def item_vectors(self) -> Vectors:
        """The vector of each item that has had a positive event."""
        learner, names = self._learner(), self._engine.facts.items.names
        slots = np.flatnonzero(learner.common.takers)
        vectors = learner.model.scorer.vectors[slots, : _factors(learner)]
        return Vectors([names[slot] for slot in slots.tolist()], vectors)

    def user_vectors(self, users: Iterable[Id] | None = None) -> Vectors:
        """The vectors of these users, or of all, as of now. A stranger's is zero."""
        learner, known = self._learner(), self._engine.facts.users
        ids = list(known.names) if users is None else [parse_id(user, "user") for user in users]
        vectors = np.zeros((len(ids), _factors(learner)), np.float32)
        for row, user in enumerate(map(known.find, ids)):
            if user is not None:
                learner.answer(Selection(user, NONE, NONE, NONE, True, NEXT_ITEMS, 0.0), 0)
                vectors[row] = learner.model.scorer.query_vector[0, : vectors.shape[1]]
        return Vectors(ids, vectors)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the events and the model as a NumPy archive. A failure leaves an older file be."""
        self._engine.finish_builds()
        meta, arrays = capture(self._engine)
        arrays["meta"] = np.frombuffer(msgspec.json.encode(meta), np.uint8)
        partial = Path(f"{os.fspath(path)}.partial")
        try:
            with partial.open("wb") as file:
                np.savez(file, **arrays)  # type: ignore[arg-type]
                file.flush()
                os.fsync(file.fileno())
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Read what `save` wrote, in this release or an earlier one. No code in it is run."""
        try:
            with Path(path).open("rb") as file, NpzFile(file, allow_pickle=False) as archive:
                arrays = {name: copy_of(archive[name]) for name in archive.files}  # to align them
            meta = msgspec.json.decode(arrays.pop("meta").tobytes())
        except (BadZipFile, KeyError, ValueError) as error:
            raise StoredDataError(f"{path} is not a whole saved Recommender: {error}") from None
        recommender = cls.__new__(cls)
        recommender._engine = restore(Snapshot(meta, arrays))
        return recommender

    def _learner(self) -> Learner:
        """Builds wait for a reader, so that many batches of late events cost only one."""
        self._engine.finish_builds()
        return self._engine.models.learner_of(DEFAULT_NAME)

    def _list(self, similar_to: str | None, given: dict[str, Any]) -> list[Entry]:
        if not 1 <= given["n"] <= MAX_LIST:
            raise InputError(f"n must be from 1 to {MAX_LIST:,}", field="n")
        request = ListRequest(
            now=host_clock.now(), similar_to=similar_to, **parse_list_options(given)
        )
        self._engine.finish_builds()
        return self._engine.recommend(request).items


def _factors(learner: Learner) -> int:
    if not (factors := getattr(learner.spec.params, "factors", 0)):
        raise InputError(f"{learner.spec.name} has no vectors; blend, mf, amf and omf have")
    return factors
