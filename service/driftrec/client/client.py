"""One method for each route."""

import secrets
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import islice
from typing import TYPE_CHECKING, Any, BinaryIO, Self, TypeVar
from urllib.parse import quote

import msgspec

from driftrec.client.connection import Connection, NotFoundError, error_from
from driftrec.client.receipt import Receipt
from driftrec.errors import DriftrecError, InputError, UnavailableError
from driftrec.schema.events import RETRY_PREFIX
from driftrec.schema.fields import Id, parse_id, parse_model_name
from driftrec.schema.lists import Listing
from driftrec.schema.models import ModelStatus

if TYPE_CHECKING:
    from driftrec.logfile import Log

Json = dict[str, Any]
Row = Mapping[str, Any]
Answer = TypeVar("Answer")

# With every field at its limit, a batch still fits in one request.
_EVENTS_A_BATCH = 5_000
_ITEMS_A_BATCH = 1_000
_FACTS_A_BATCH = 250
_POLL_SECONDS = 0.1


class Client:
    """A driftrec service. One client can be shared between threads.

    `url` defaults to `DRIFTREC_URL`, else the local service, and `key` to `DRIFTREC_ADMIN_KEY`,
    else `DRIFTREC_API_KEY`. A request that meets a busy or absent service is tried `retries`
    more times, after growing pauses; no retry can learn an event twice.
    """

    def __init__(
        self,
        url: str | None = None,
        key: str | None = None,
        *,
        timeout: float = 30.0,
        retries: int = 6,
    ) -> None:
        self._connection = Connection(url, key, timeout, retries)

    def close(self) -> None:
        self._connection.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    # Writing

    def send(self, events: Row | Iterable[Row]) -> Receipt:
        """Store and learn one event or many. Those without an `id` get one, for the retries."""
        prefix = RETRY_PREFIX + secrets.token_urlsafe(12)
        identified = (
            event if event.get("id") is not None else {**event, "id": f"{prefix}{number}"}
            for number, event in enumerate(_one_or_many(events))
        )
        return self._in_batches("POST", "/events", identified, _EVENTS_A_BATCH)

    def send_log(
        self,
        log: "Log",
        *,
        digest: str | None = None,
        progress: Callable[[int], None] | None = None,
    ) -> Receipt:
        """Send the events of a log that the service does not hold. The others are duplicates.

        It resumes where it last stopped, which the service knows by `digest`, or the log's own.
        """
        digest = digest or log.digest()
        done = self._call(Json, "GET", f"/uploads/{digest}")["rows"]
        receipt = Receipt(duplicates=done)
        scale = "{},{}".format(*log.rating_scale) if "ratings" in log.numbers else None
        file = _given({"upload": digest, "rating_scale": scale, "skip_held": True})
        occurrences = log.occurrences()
        for start in range(done, len(log), _EVENTS_A_BATCH):
            stop = min(start + _EVENTS_A_BATCH, len(log))
            events = log.events(start, stop)
            query = file | {"start": start, "last": stop == len(log)}
            for row in occurrences[start:stop].nonzero()[0].tolist():
                events[row]["occurrence"] = int(occurrences[start + row])
            receipt += self._call(Receipt, "POST", "/events", events, params=query)
            if progress:
                progress(stop)
        return receipt

    def put_items(self, items: Row | Iterable[Row]) -> Receipt:
        """Set the given fields of one catalogue item or many."""
        return self._in_batches("PUT", "/items", _one_or_many(items), _ITEMS_A_BATCH)

    def restore_facts(self, rows: Iterable[object]) -> Receipt:
        """Add those of an export's rows, other than its events, that the service lacks."""
        return self._in_batches("POST", "/restore", rows, _FACTS_A_BATCH)

    def merge(self, guest: Id, into: Id) -> Receipt:
        """Move a guest's history to a user."""
        return self._call(Receipt, "POST", "/merge", {"from": guest, "into": into})

    def erase_user(self, user: Id) -> Json:
        return self._call(Json, "DELETE", _path("/users", user, "user"))

    def erase_item(self, item: Id) -> Json:
        return self._call(Json, "DELETE", _path("/items", item, "item"))

    # Lists

    def recommend(self, user: Id | None = None, n: int = 10, **options: Any) -> Listing:
        """The best items for a user, a guest's `history`, or both."""
        return self._call(Listing, "POST", "/recommend", _given({"user": user, "n": n, **options}))

    def similar(self, item: Id, n: int = 10, **options: Any) -> Listing:
        path = _path("/similar", item, "item")
        return self._call(Listing, "GET", path, params=_given({"n": n, **options}))

    def trending(self, n: int = 10, **options: Any) -> Listing:
        return self._call(Listing, "GET", "/trending", params=_given({"n": n, **options}))

    # Models and settings

    def models(self) -> list[ModelStatus]:
        return self._call(dict[str, list[ModelStatus]], "GET", "/models")["models"]

    def put_model(self, name: str, spec: str) -> ModelStatus:
        """Start to build a model. One of that name goes on answering until it is done."""
        return self._call(ModelStatus, "PUT", f"/models/{parse_model_name(name)}", {"spec": spec})

    def delete_model(self, name: str) -> Receipt:
        return self._call(Receipt, "DELETE", f"/models/{parse_model_name(name)}")

    def wait_for_builds(
        self, progress: Callable[[ModelStatus], None] = lambda model: None
    ) -> list[ModelStatus]:
        """The models, once none is building. A build that failed leaves its `error`."""
        while True:
            models = self.models()
            if not (building := [model for model in models if model.state == "building"]):
                return models
            for model in building:
                progress(model)
            time.sleep(_POLL_SECONDS)

    def settings(self) -> Json:
        return self._call(Json, "GET", "/settings")

    def put_settings(self, **changes: Any) -> Json:
        """Change any of the fields that `settings` gives. None restores a default."""
        return self._call(Json, "PUT", "/settings", changes)

    # Looking inside

    def user(self, user: Id) -> Json | None:
        """All that is stored of a user, if anything."""
        return self._describe(_path("/users", user, "user"))

    def item(self, item: Id) -> Json | None:
        return self._describe(_path("/items", item, "item"))

    def stats(self) -> Json:
        return self._call(Json, "GET", "/stats")

    def metrics(self) -> str:
        return self._connection.request("GET", "/metrics").decode()

    def is_live(self) -> bool:
        return self._answers("/health/live")

    def is_ready(self) -> bool:
        return self._answers("/health/ready")

    # Long jobs, which have no time limit

    def snapshot(self) -> Json:
        return self._call(Json, "POST", "/snapshot", timeout=None)

    def export(self) -> Iterator[bytes]:
        """All stored facts as JSON Lines, in chunks."""
        with self._connection.stream("GET", "/export", timeout=None) as response:
            yield from response.iter_bytes()

    def replay(
        self,
        file: BinaryIO,
        models: str | Sequence[str] = (),
        *,
        progress: Callable[[str, int, int], None] | None = None,
        **options: Any,
    ) -> Json:
        """Have the service score models on an open log file, with `driftrec.replay`'s options."""
        if isinstance(options.get("weights"), Mapping):
            options["weights"] = msgspec.json.encode(options["weights"]).decode()
        with self._connection.stream(
            "POST",
            "/replay",
            params=_given({"model": models, **options}),
            content=iter(lambda: file.read(1 << 20), b""),
            headers={"Accept": "application/x-ndjson"},
            timeout=None,
        ) as response:
            # Not `iter_lines`, which would also split at a U+2028 within a column's name.
            pending = b""
            for chunk in response.iter_bytes():
                *lines, pending = (pending + chunk).split(b"\n")
                for message in (msgspec.json.decode(line, type=Json) for line in lines):
                    if "error" in message:
                        raise error_from(message["error"], InputError)
                    if "progress" not in message:
                        return message
                    if progress:
                        progress(*(message["progress"][key] for key in ("model", "done", "total")))
        raise UnavailableError("the service stopped before the replay's report")

    def _call(
        self, shape: type[Answer], method: str, path: str, body: object = None, **options: Any
    ) -> Answer:
        answer = self._connection.request(method, path, body, **options)
        try:
            return msgspec.json.decode(answer, type=shape)
        except msgspec.DecodeError:
            raise DriftrecError(f"the answer to {path} is not from a driftrec service") from None

    def _in_batches(self, method: str, path: str, rows: Iterable[object], size: int) -> Receipt:
        """Each batch is all or nothing. An error's `row` counts from the first batch."""
        receipt, start, rows = Receipt(), 0, iter(rows)
        while batch := list(islice(rows, size)):
            try:
                receipt += self._call(Receipt, method, path, batch)
            except DriftrecError as error:
                if error.row is not None:
                    error.row += start
                if start:
                    error.add_note(f"The first {start:,} rows were stored.")
                raise
            start += len(batch)
        return receipt

    def _describe(self, path: str) -> Json | None:
        try:
            return self._call(Json, "GET", path)
        except NotFoundError:
            return None

    def _answers(self, path: str) -> bool:
        try:
            with self._connection.stream("GET", path):
                return True
        except UnavailableError:
            return False


def _one_or_many(rows: Any) -> Iterator[Row]:
    for number, row in enumerate([rows] if isinstance(rows, Mapping) else rows):
        if not isinstance(row, dict | Mapping):
            advice = 'from a data frame, pass its `to_dict("records")`'
            raise InputError(f"each row must be a dict, not {row!r:.40}; {advice}", row=number)
        yield row


def _path(route: str, name: Id, field: str) -> str:
    return f"{route}/{quote(parse_id(name, field), safe='')}"


def _given(options: Mapping[str, Any]) -> Json:
    return {name: value for name, value in options.items() if value is not None}
