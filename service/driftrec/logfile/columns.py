"""Which of a file's columns holds the user, the item and so on."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from driftrec.errors import InputError
from driftrec.schema.events import OPTIONAL_NUMBERS
from driftrec.schema.items import ITEM_FIELDS

# Each role's column numbers. There are several where a date and a time of day are joined.
Mapping = dict[str, list[int]]


@dataclass(frozen=True)
class Schema:
    """The roles in one kind of file.

    A role's usual names are patterns over `simplify`'s spelling, best first: a later one
    counts only where no column fits an earlier one, so `user_id` beats `session_id`.
    """

    names: dict[str, tuple[str, ...]]
    required: tuple[str, ...]
    movielens_header: tuple[str, ...]  # MovieLens's files have no header, so it is known by
    movielens_row: str  # this pattern over the first row's cells, joined by tabs


_PERSON = "user|customer|visitor|person|member|shopper|buyer|listener|reader|viewer|reviewer"
_THING = "item|product|movie|film|song|track|article|content|book|video|news|story|game|recipe"
_ID = "(id|idx|no|number|code|key|uuid)"
_ACT = "event|interaction|action|order|purchase|invoice|transaction|click|review|rating|visit"
_ACTED = "created|occurred|played|listened|watched|viewed|clicked|rated|ordered|purchased|added"
_WHEN = "(at|on|ts|date|time|datetime|timestamp)"
_ITEM_IDS = rf"({_THING}){_ID}?|id({_THING})|iid|sku(id)?|stockcode|asin|isbn"


def _with_own_names(
    fields: Iterable[str], usual: dict[str, tuple[str, ...]]
) -> dict[str, tuple[str, ...]]:
    """A field for which no usual names are listed is found by its own."""
    return usual | {field: (field.replace("_", ""),) for field in fields if field not in usual}


EVENTS = Schema(
    names=_with_own_names(
        (column.field for column in OPTIONAL_NUMBERS.values()),
        {
            "user": (
                rf"({_PERSON}){_ID}?|id({_PERSON})|uid|(client|cust|account|household){_ID}",
                rf"({_PERSON})name|client|household|(profile|player|userpseudo|anonymous)id",
                rf"session{_ID}?|email|(device|cookie)id",
            ),
            "item": (
                _ITEM_IDS,
                rf"(artist|album|business|anime|post|page|listing|venue|app|object){_ID}?|parentasin",
                rf"({_THING})(name|title)|title|url",
            ),
            "time": (
                rf"(unix|epoch)?(ts|time|timestamp|date|datetime)(ms|utc)?|({_ACT}|{_ACTED}){_WHEN}",
                r"epoch|when|created|tdat|unixreviewtime|.*(timestamp|datetime).*",
            ),
            "type": (
                r"(event|interaction|action|activity|behaviou?r|feedback)type",
                r"type|event|eventname|interaction|action|activity|behaviou?r",
            ),
            "id": ("eventid", "messageid", "insertid", "eventuuid", "uuid", "id"),
            "value": ("value", "eventvalue"),
            "rating": (rf"({_THING}|user|star)?rating", "ratings|stars|score|overall|vote"),
        },
    ),
    required=("user", "item"),
    movielens_header=("user", "item", "rating", "time"),
    movielens_row=r"\d+(\.0)?\t\d+(\.0)?\t\d\d?([.,]\d+)?\t\d{9,13}(\.0)?",
)

CATALOGUE = Schema(
    names=_with_own_names(
        ITEM_FIELDS,
        {
            "item": (rf"({_THING}){_ID}|item|iid|sku(id)?|stockcode|asin|isbn", "id", _ITEM_IDS),
            "title": (rf"({_THING})?title", rf"({_THING})?name|headline", "description"),
            "categories": (rf"({_THING})?(category|categories|genres?)", "tags|section|department"),
            "hidden": ("(is)?hidden",),
            "expires": ("expires(at)?|expiry(date)?",),
        },
    ),
    required=("item",),
    movielens_header=("item", "title", "categories"),
    movielens_row=r"\d+\t[^\t]*\(\d{4}\)(\t[^\t]*)?",
)


def simplify(name: str) -> str:
    """`User ID`, `userId`, `user_id:token` and `user id (text)` are all `userid`."""
    return re.sub(r":\w+$|[(\[].*[)\]]$|[\W_]", "", name.strip().casefold())


class ColumnChooser:
    """A schema, with the user's `--columns` laid over it."""

    def __init__(self, schema: Schema, columns: str | None) -> None:
        self.schema = schema
        self.given_header: list[str] = []
        self._overrides: dict[str, str] = {}
        if columns and "=" in columns:
            self._overrides = dict(map(self._parse_override, columns.strip(", ").split(",")))
        elif columns:
            self.given_header = re.split(r"\s*,\s*|\s+", columns.strip())

    @property
    def is_by_position(self) -> bool:
        return any(self._overrides.get(role, "").isdecimal() for role in self.schema.required)

    def count_roles(self, cells: Sequence[str]) -> int:
        """How many of the required roles these cells name, as a header would."""
        return sum(self._is_named(role, cells) for role in self.schema.required)

    def choose(self, names: Sequence[str]) -> Mapping:
        mapping = {
            role: [self._find(part, names) for part in self._parts(name, names)]
            for role, name in self._overrides.items()
            if name
        }
        for role in self.schema.names:
            if role not in self._overrides:
                taken = {column for columns in mapping.values() for column in columns}
                found = self._usual(role, ["" if n in taken else x for n, x in enumerate(names)])
                if len(found) > 1:
                    raise _ambiguous(role, [names[n] for n in found])
                if found:
                    mapping[role] = found
        if not mapping.keys() >= set(self.schema.required):
            raise self.lacking(names)
        return {role: mapping[role] for role in self.schema.names if role in mapping}

    def lacking(self, names: Sequence[str]) -> InputError:
        """The error for a header without one of the required roles."""
        role = min(self.schema.required, key=lambda role: self._is_named(role, names))
        if wanted := self._overrides.get(role):
            return _no_such_column(wanted, names)
        return InputError(
            f"found no {role} column among {_listed(names)}; name it with --columns {role}=NAME "
            f"or, if there is no header, list the columns in order: "
            f"--columns {','.join(self.schema.movielens_header)}"
        )

    def _is_named(self, role: str, names: Sequence[str]) -> bool:
        wanted = self._overrides.get(role, "")
        if wanted and not wanted.isdecimal():
            return all(self._named(part, names) for part in self._parts(wanted, names))
        return bool(self._usual(role, names))

    def _parse_override(self, text: str) -> tuple[str, str]:
        key, equals, name = text.partition("=")
        for role in self.schema.names:
            if equals and (key.strip() == role or self._usual(role, [key])):
                return role, name.strip()
        raise InputError(
            f"--columns takes ROLE=NAME, where ROLE is one of {', '.join(self.schema.names)}; "
            f"not {text!r}"
        )

    def _usual(self, role: str, names: Sequence[str]) -> list[int]:
        simple = [simplify(name) for name in names]
        for pattern in self.schema.names[role]:
            if found := [n for n, name in enumerate(simple) if re.fullmatch(pattern, name)]:
                return found
        return []

    def _parts(self, wanted: str, names: Sequence[str]) -> list[str]:
        return [wanted] if wanted in names else wanted.split("+")

    def _named(self, wanted: str, names: Sequence[str]) -> list[int]:
        return [n for n, name in enumerate(names) if name == wanted] or [
            n for n, name in enumerate(names) if simplify(name) == simplify(wanted)
        ]

    def _find(self, wanted: str, names: Sequence[str]) -> int:
        if wanted.isdecimal() and 1 <= int(wanted) <= len(names):
            return int(wanted) - 1
        found = self._named(wanted, names)
        if not found:
            raise _no_such_column(wanted, names)
        if len(found) > 1:
            raise InputError(f"several columns are called {wanted!r}; give --columns its number")
        return found[0]


def _ambiguous(role: str, names: Sequence[str]) -> InputError:
    joining = ", or join a day and a time of day with time=DAY+CLOCK" if role == "time" else ""
    return InputError(
        f"the {role} could be {' or '.join(map(repr, names))}; "
        f"choose with --columns {role}=NAME{joining}"
    )


def _no_such_column(wanted: str, names: Sequence[str]) -> InputError:
    return InputError(f"there is no column {wanted!r} among {_listed(names)}")


def _listed(names: Sequence[str]) -> str:
    return ", ".join(f"{name!r:.40}" for name in names[:20]) + (", ..." if names[20:] else "")
