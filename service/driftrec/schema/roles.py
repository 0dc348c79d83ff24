"""Chooses the field that holds the user, the item and so on, by names and by samples."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from driftrec.errors import InputError
from driftrec.schema.paths import Field, Path, list_paths
from driftrec.schema.vocabulary import (
    OTHER_NUMBERS,
    OTHER_TIMES,
    TIME_HINT,
    TIME_OF_DAY,
    Layout,
    Vocabulary,
    simplify,
    spelling,
)


@dataclass
class Plan:
    """Of a role's fields the first with a value counts, unless the role is `joined` or gathered."""

    fields: Sequence[Field]
    layout: Layout | None
    roles: dict[str, list[Field]] = field(default_factory=dict)
    joined: set[str] = field(default_factory=set)  # as a day and a time of day are
    left_out: set[str] = field(default_factory=set)  # the names that `--columns` gave no column

    @property
    def lists(self) -> list[Path]:
        """The nested lists, outermost first, whose members are the rows."""
        return max((list_paths(x.path) for x in self.roles.get("item", ())), key=len, default=[])

    @property
    def layout_name(self) -> str | None:
        return self.layout.name if self.layout else None

    def free_fields(self) -> list[Field]:
        """Those that a row has, and no role has taken."""
        taken = {each for fields in self.roles.values() for each in fields}
        reach = [(), *self.lists]
        return [
            each
            for each in self.fields
            if each not in taken and ("item" not in self.roles or each.list_path in reach)
        ]

    def is_shared(self, role: str) -> bool:
        """Whether several rows may have one value of the role, which stands outside their list."""
        lists = self.lists
        return bool(lists) and any(x.list_path != lists[-1] for x in self.roles.get(role, ()))

    def described(self) -> dict[str, str]:
        return {
            role: ("+" if role in self.joined else "|").join(each.name for each in fields)
            for role, fields in self.roles.items()
            if role and fields
        }


class RoleChooser:
    """A vocabulary, with the user's `--columns` laid over it.

    In a request there is nobody to ask, so a role's own name beats its others.
    """

    def __init__(
        self, vocabulary: Vocabulary, columns: str | None = None, is_request: bool = False
    ) -> None:
        self.vocabulary = vocabulary
        self.given_header: list[str] = []
        self.overrides: dict[str, str] = {}
        self._is_request = is_request
        if columns and "=" in columns:
            self.overrides = dict(map(self._parse_override, columns.strip(", ").split(",")))
        elif columns:
            self.given_header = re.split(r"\s*,\s*|\s+", columns.strip())

    @property
    def is_by_position(self) -> bool:
        return any(self.overrides.get(role, "").isdecimal() for role in self.vocabulary.required)

    def count_roles(self, cells: Sequence[str]) -> int:
        """How many of the required roles these cells name, as a header would."""
        fields = [Field((cell,), 0, "") for cell in cells]
        return sum(self._is_named(role, fields) for role in self.vocabulary.required)

    def choose(self, fields: Sequence[Field]) -> Plan:
        layouts = self.vocabulary.layouts
        layout = next((x for x in layouts if all(named(sign, fields) for sign in x.signs)), None)
        plan, own = Plan(fields, layout), layout.names if layout else {}
        for role, wanted in self.overrides.items():
            parts = [wanted] if any(x.name == wanted for x in fields) else wanted.split("+")
            plan.roles[role] = [_find(part, fields) for part in parts if part]
            plan.joined |= {role} if len(parts) > 1 else set()
            plan.left_out |= set() if wanted else {role}
        for role in ("item", *own, *self.vocabulary.names):
            if role not in plan.roles:
                plan.roles[role] = self._fields_for(role, plan)
        if "guest" in plan.roles and not (plan.roles["user"] or self._is_request):
            plan.roles["user"], plan.roles["guest"] = plan.roles["guest"], []
        _check_lists(plan)
        if plan.is_shared("amount") and plan.roles.get("price") and "amount" not in self.overrides:
            plan.roles["amount"] = []  # it is the whole order's
        for role in () if self._is_request else self.vocabulary.required:
            if not plan.roles[role]:
                raise InputError(
                    f"found no {role} column among {listed(fields)}; name it with --columns "
                    f"{role}=NAME or, if there is no header, list the columns in order, as in "
                    f"--columns {','.join(self.vocabulary.required)}",
                    field=role,
                )
        order = (*self.vocabulary.required, *self.vocabulary.names, *plan.roles)
        plan.roles = {role: plan.roles[role] for role in order if plan.roles[role]}
        return plan

    def _fields_for(self, role: str, plan: Plan) -> list[Field]:
        vocabulary, free = self.vocabulary, plan.free_fields()
        if role == "variants":  # an id may be both the item's and a name for it
            free += plan.roles["item"][1:]
        if role == "item" or not vocabulary.gathered:
            free = [each for each in free if each.look != "list"]
        if role == "recommendation":  # not another service's, or whether a reviewer recommends it
            free = [
                x
                for x in free
                if x.look == "list_id" or (x.name == role and (self._is_request or not x.filled))
            ]
        if role in ("published", "hidden"):  # one name is used for both
            is_time = role == "published"
            free = [x for x in free if (x.look in ("moment", "day", "unix")) == is_time]
        if plan.layout and role in plan.layout.names:
            names = plan.layout.names[role]
            found = [x for name in names for x in sorted(named(name, free), key=_depth)]
            if found or not names:
                return found

        names = vocabulary.names.get(role, ())
        if not plan.layout and (role in vocabulary.required or not self._is_request):
            names += vocabulary.guesses.get(role, ())  # an echoed `score` is no rating
        tiers = [found for name in names if (found := named(name, free))]
        if role == "time":
            tiers = _time_tiers(tiers, free, plan)
        own = [each for each in free if each.name == role and each.look != "call"]
        if self._is_request and own and role not in plan.joined:
            tiers.insert(0, own)
        if not tiers:
            return []
        if role in vocabulary.gathered or role in plan.joined:
            return tiers[0]
        best, *others = sorted(tiers[0], key=_rank)
        if rivals := [x for x in others if x.filled & best.filled and _rank(x) == _rank(best)]:
            raise self._ambiguous(role, [best, *rivals])
        # A record may spell a role in its own way, but one with a worse name is no item.
        lesser = [x for tier in tiers[1:] for x in tier if role != "item" and x.filled]
        others += [x for x in lesser if not x.filled & best.filled or self._is_request]
        return [best, *dict.fromkeys(x for x in others if x.filled & ~best.filled or not x.filled)]

    def _is_named(self, role: str, fields: Sequence[Field]) -> bool:
        wanted = self.overrides.get(role, "")
        if wanted and not wanted.isdecimal():
            return any(_called(part, fields) for part in (wanted, re.split(r"[+.]", wanted)[0]))
        names, guesses = self.vocabulary.names, self.vocabulary.guesses
        usual = (*names[role], *guesses.get(role, ()), *(names["guest"] if role == "user" else ()))
        return any(named(name, fields) for name in usual)

    def _parse_override(self, text: str) -> tuple[str, str]:
        key, equals, name = (part.strip() for part in text.partition("="))
        names = self.vocabulary.names
        if equals and key in names:
            return key, name
        if equals and key and self.vocabulary.gathered:  # a catalogue takes any property
            return next((x for x in names if x == simplify(key)), key), name
        for role in names:
            if equals and any(re.fullmatch(usual, simplify(key)) for usual in names[role]):
                return role, name
        raise InputError(
            f"--columns takes ROLE=NAME, where ROLE is one of {', '.join(names)}; not {text!r}"
        )

    def _ambiguous(self, role: str, fields: Sequence[Field]) -> InputError:
        advice = f"call it {role}" if self._is_request else f"choose with --columns {role}=NAME"
        names = " or ".join(f"{each.name!r:.60}" for each in fields[:5])
        return InputError(f"the {role} could be {names}; {advice}", field=role)


def named(pattern: str, fields: Iterable[Field]) -> list[Field]:
    return [each for each in fields if re.fullmatch(pattern, spelling(each.path))]


def listed(fields: Sequence[Field]) -> str:
    names = [f"{each.name!r:.40}" for each in fields if each.look != "list"]
    return ", ".join(names[:20]) + (", ..." if names[20:] else "")


def _depth(field: Field) -> tuple[int, int]:
    """A list's member says more than what holds it, and a nested object's field says less."""
    return -field.path.count(None), len(field.path) - len(field.list_path)


def _rank(field: Field) -> tuple[object, ...]:
    return not field.filled, field.look in ("day", "compact", "clock", "call"), _depth(field)


def _time_tiers(by_name: list[list[Field]], free: list[Field], plan: Plan) -> list[list[Field]]:
    """The candidates for the time, best first. A day and a time of day are taken together."""
    likely = [x for x in free if x.look and not named(OTHER_TIMES, [x])]
    days = [each for each in likely if each.look == "day"]
    clocks = named(TIME_OF_DAY, [each for each in likely if each.look == "clock"])
    if len(days) == len(clocks) == 1 and {*days, *clocks}.issuperset(by_name[0] if by_name else ()):
        plan.joined.add("time")
        return [days + clocks]
    hinted = named(TIME_HINT, likely)
    dates = [x for x in likely if x.look in ("moment", "day")]
    numbers = [x for x in likely if x.look == "unix" and not named(OTHER_NUMBERS, [x])]
    by_content = [x for x in hinted if x in dates or x in numbers or x.look == "compact"]
    found = [tier for tier in (by_content, dates, numbers) if tier][:1]
    is_duration = by_name and all(x.filled and not x.look for x in by_name[0])  # or a bad cell
    return found if found and (is_duration or not by_name) else by_name


def _check_lists(plan: Plan) -> None:
    reach = [(), *plan.lists]
    for role, fields in plan.roles.items():
        if outside := [each for each in fields if each.list_path not in reach]:
            name = outside[0].name
            raise InputError(f"the {role} {name!r:.60} is in a list that the item is not in")


def _called(wanted: str, fields: Sequence[Field]) -> list[Field]:
    return [each for each in fields if each.name == wanted] or [
        each for each in fields if simplify(each.name) == simplify(wanted)
    ]


def _find(wanted: str, fields: Sequence[Field]) -> Field:
    if wanted.isdecimal() and (found := [x for x in fields if x.column == int(wanted) - 1]):
        return found[0]
    if not (found := _called(re.sub(r"\[\*?\]", "", wanted), fields)):
        raise InputError(f"there is no column {wanted!r} among {listed(fields)}")
    if len({each.column for each in found}) > 1:
        raise InputError(f"several columns are called {wanted!r}; give --columns its number")
    return found[-1]
