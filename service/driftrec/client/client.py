"""One method for each route."""

import secrets
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import chain
from typing import TYPE_CHECKING, Any, BinaryIO, Self, TypeVar

import msgspec

from driftrec.client.arguments import (
    Json,
    Row,
    has_id,
    one_or_many,
    path_of,
    query_of,
    without_blanks,
)
from driftrec.client.batches import batches, made_ahead
from driftrec.client.connection import Connection, NotFoundError, encode, error_from, whole_lines
from driftrec.client.receipt import Receipt
from driftrec.errors import DriftrecError, InputError, UnavailableError
from driftrec.schema.earnings import Results
from driftrec.schema.events import RETRY_PREFIX
from driftrec.schema.fields import MAX_LIST, Id, parse_model_name
from driftrec.schema.lists import Listing
from driftrec.schema.models import ModelStatus
from driftrec.schema.properties import Kind

if TYPE_CHECKING:
    from driftrec.logfile import Log

Progress = Callable[[int], None] | None  # is told how many rows are done
Answer = TypeVar("Answer")

# With every field at its limit, a batch still fits in one request.
_EVENTS_A_BATCH = 5_000
_ITEMS_A_BATCH = 500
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
            event if has_id(event) else {**event, "id": f"{prefix}{number}"}
            for number, event in enumerate(one_or_many(events))
        )
        return self._in_batches("POST", "/events", identified, _EVENTS_A_BATCH)

    def send_log(
        self,
        log: "Log",
        *,
        digest: str | None = None,
        keep_impressions: bool = False,
        progress: Progress = None,
    ) -> Receipt:
        """Send the events of a log that the service does not hold. The others are duplicates.

        It resumes where it last stopped, which the service knows by `digest`, or the log's own.
        """
        digest = digest or log.digest()
        done = self._call(Json, "GET", f"/uploads/{digest}")["rows"]
        receipt = Receipt(duplicates=done)
        scale = "{},{}".format(*log.rating_scale) if "ratings" in log.numbers else None
        file = without_blanks({"upload": digest, "rating_scale": scale, "skip_held": True})
        file |= {"keep_impressions": True} if keep_impressions else {}
        occurrences = log.occurrences()

        def batch_from(start: int) -> bytes:
            events, own = log.events(start, start + _EVENTS_A_BATCH), occurrences[start:]
            for row in own[: len(events)].nonzero()[0].tolist():
                events[row]["occurrence"] = int(own[row])
            return encode(events)

        starts = range(done, len(log), _EVENTS_A_BATCH)
        for start, batch in zip(starts, made_ahead(map(batch_from, starts)), strict=True):
            stop = min(start + _EVENTS_A_BATCH, len(log))
            query = file | {"start": start, "last": stop == len(log)}
            receipt += self._call(Receipt, "POST", "/events", batch, params=query)
            if progress:
                progress(stop)
        return receipt

    def put_items(self, items: Row | Iterable[Row], *, progress: Progress = None) -> Receipt:
        """Set the given fields of one catalogue item or many."""
        return self._in_batches("PUT", "/items", one_or_many(items), _ITEMS_A_BATCH, progress)

    def replace_items(
        self, items: Iterable[Row], *, force: bool = False, progress: Progress = None
    ) -> Receipt:
        """Set these items and hide all others, whole or not at all.

        Without `force`, it is refused if it would hide more than half of what is shown.
        """
        sync, ids = secrets.token_hex(8), set()

        def noted() -> Iterator[Row]:
            for item in one_or_many(items):
                ids.add(str(item.get("item")))
                yield item

        try:
            self._in_batches("PUT", f"/items?sync={sync}", noted(), _ITEMS_A_BATCH, progress)
            if not ids:
                raise InputError("a catalogue cannot be replaced by no items")
            ending = {"items": len(ids), "force": force}
            return self._call(Receipt, "POST", f"/syncs/{sync}", ending, timeout=None)
        except BaseException as error:
            error.__notes__ = []
            with suppress(DriftrecError), self._connection.stream("DELETE", f"/syncs/{sync}"):
                pass
            raise

    def restore_facts(self, rows: Iterable[object]) -> Receipt:
        """Add those of an export's rows, other than its events, that the service lacks."""
        return self._in_batches("POST", "/restore", rows, _FACTS_A_BATCH)

    def merge(self, guest: Id, into: Id) -> Receipt:
        """Move a guest's history to a user."""
        return self._call(Receipt, "POST", "/merge", {"from": guest, "into": into})

    def merge_all(self, pairs: Iterable[tuple[Id, Id]]) -> Receipt:
        """Merge each guest into their user, unless the guest already belongs to another."""
        logins = ({"from": guest, "into": into} for guest, into in pairs)
        return self._in_batches("POST", "/merge", logins, _EVENTS_A_BATCH)

    def erase_user(self, user: Id) -> Json:
        return self._call(Json, "DELETE", path_of("/users", user, "user"))

    def erase_item(self, item: Id) -> Json:
        return self._call(Json, "DELETE", path_of("/items", item, "item"))

    # Lists

    def recommend(self, user: Id | None = None, n: int = 10, **options: Any) -> Listing:
        """The best items for a user, a guest's `history`, or both."""
        return self._call(
            Listing, "POST", "/recommend", without_blanks({"user": user, "n": n, **options})
        )

    def similar(self, item: Id, n: int = 10, **options: Any) -> Listing:
        path = path_of("/similar", item, "item")
        return self._call(Listing, "GET", path, params=query_of({"n": n, **options}))

    def trending(self, n: int = 10, **options: Any) -> Listing:
        return self._call(Listing, "GET", "/trending", params=query_of({"n": n, **options}))

    def recommend_batch(self, requests: Iterable[Row], distinct: bool = False) -> list[Listing]:
        """Each request has the options of `recommend`, or `similar_to` and those of `similar`."""
        batch = {"requests": list(map(without_blanks, requests)), "distinct": distinct}
        return self._call(dict[str, list[Listing]], "POST", "/recommend/batch", batch)["lists"]

    def recommend_all(self, n: int = 10, **options: Any) -> Iterator[Listing]:
        """Every user's list."""
        decoder = msgspec.json.Decoder(Listing)
        for lines, _ in self.recommend_all_as_json(n=n, **options):
            yield from decoder.decode_lines(lines)

    def recommend_all_as_json(self, **options: Any) -> Iterator[tuple[bytes, int]]:
        """The same as runs of JSON Lines, each with the number of lists to expect in all."""
        body = encode(without_blanks(options))
        with self._connection.stream(
            "POST", "/recommend/all", content=body, timeout=None
        ) as answer:
            for lines in whole_lines(answer.iter_bytes()):
                yield lines, int(answer.headers["x-total-count"])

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

    # Experiments and browsers

    def put_experiment(
        self, name: str, arms: Mapping[str, float], placement: str | None = None
    ) -> Results:
        """Split the users among models in these shares. The first is the control."""
        split = {"arms": dict(arms), "placement": placement}
        return self._call(Results, "PUT", f"/experiments/{parse_model_name(name)}", split)

    def experiment(self, name: str) -> Results:
        return self._call(Results, "GET", f"/experiments/{parse_model_name(name)}")

    def experiments(self) -> list[Results]:
        return self._call(dict[str, list[Results]], "GET", "/experiments")["experiments"]

    def experiment_users(self, name: str) -> Iterator[Json]:
        """Each exposed user's arm and outcome."""
        with self._connection.stream(
            "GET", f"/experiments/{parse_model_name(name)}/users"
        ) as answer:
            for lines in whole_lines(answer.iter_bytes()):
                yield from msgspec.json.Decoder(Json).decode_lines(lines)

    def end_experiment(self, name: str, forget: bool = False) -> Receipt:
        path = f"/experiments/{parse_model_name(name)}"
        return self._call(Receipt, "DELETE", path, params={"forget": forget})

    def token(self, user: Id, seconds: int = 3600) -> str:
        """For a page that is to call the service as this user."""
        return str(self._call(Json, "POST", "/tokens", {"user": user, "seconds": seconds})["token"])

    # Looking inside

    def user(self, user: Id) -> Json | None:
        """All that is stored of a user, if anything."""
        return self._describe(path_of("/users", user, "user"))

    def item(self, item: Id) -> Json | None:
        return self._describe(path_of("/items", item, "item"))

    def items(self, filter: Row | str | None = None, search: str | None = None) -> Iterator[Json]:
        """The whole catalogue, or the items of it that pass a filter and a search for words."""
        page: Json = {"next": "0"}
        while "next" in page:
            query = {"n": MAX_LIST, "cursor": page["next"], "filter": filter, "search": search}
            page = self._call(Json, "GET", "/items", params=query_of(query))
            yield from page["items"]

    def property_kinds(self) -> dict[str, Kind]:
        return dict(self._call(Json, "GET", "/items", params={"n": 1})["properties"])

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
        items: bytes = b"",
        progress: Callable[[str, int, int], None] | None = None,
        **options: Any,
    ) -> Json:
        """Have the service score models on an open log file, with `driftrec.replay`'s options.

        `items` is the content of a catalogue file.
        """
        if isinstance(options.get("weights"), Mapping):
            options["weights"] = msgspec.json.encode(options["weights"]).decode()
        with self._connection.stream(
            "POST",
            "/replay",
            params=without_blanks({"model": models, "items_bytes": len(items) or None, **options}),
            content=chain([items], iter(lambda: file.read(1 << 20), b"")),
            headers={"Accept": "application/x-ndjson"},
            timeout=None,
        ) as response:
            for lines in whole_lines(response.iter_bytes()):
                for message in msgspec.json.Decoder(Json).decode_lines(lines):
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

    def _in_batches(
        self, method: str, path: str, rows: Iterable[object], size: int, progress: Progress = None
    ) -> Receipt:
        """Each batch is all or nothing. An error's `row` counts from the first batch."""
        receipt, start = Receipt(), 0
        for count, batch in batches(rows, size):
            try:
                receipt += self._call(Receipt, method, path, batch)
            except DriftrecError as error:
                if error.row is not None:
                    error.row += start
                if start:
                    error.add_note(f"The first {start:,} rows were stored.")
                raise
            start += count
            if progress:
                progress(start)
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
