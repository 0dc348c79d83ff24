"""Any sequence of calls leaves lists that are full, distinct and hold only what they may."""

import itertools
from collections import defaultdict

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, rule, run_state_machine_as_test

from driftrec.schema.event_types import DEFAULT_WEIGHTS

users, items = st.sampled_from("abcd"), st.sampled_from("pqrstuvw")
types = st.sampled_from(["", "view", "purchase", "impression", "dislike"])
categories = st.lists(st.sampled_from("xyz"), max_size=2)
list_options = st.fixed_dictionaries(
    {"n": st.integers(1, 9)},
    optional={
        "include_seen": st.booleans(),
        "seen_types": st.just(["purchase"]),
        "exclude": st.lists(items, max_size=2),
        "category": categories,
        "explain": st.booleans(),
        "explore": st.sampled_from([0.3, 1]),
    },
)


class Reference:
    def __init__(self):
        self.events = []  # (user, item, type)
        self.items = defaultdict(dict)
        self.listable = set()  # catalogued, or learned from
        self.aliases = {}
        self.erased_items = set()
        self.users, self.erased_users = set(), set()  # the second keeps those who came back

    def resolve(self, user):
        return self.aliases.get(user, user)

    def eligible(self, user, options):
        own = [(item, kind) for who, item, kind in self.events if who == self.resolve(user)]
        weighed = [(item, DEFAULT_WEIGHTS.get(kind, 1)) for item, kind in own]
        last_weight = {item: weight for item, weight in weighed if weight}
        barred = {item for item, weight in last_weight.items() if weight < 0}
        if "seen_types" in options:
            barred |= {item for item, kind in own if kind in options["seen_types"]}
        elif not options.get("include_seen"):
            barred |= {item for item, weight in weighed if weight > 0}
        barred |= {*options.get("exclude", ()), *options.get("history", ())}

        def is_allowed(item):
            if item in self.erased_items and item not in self.items:
                return False
            details = self.items.get(item, {})
            wanted = set(options.get("category", ()))
            return (
                item not in barred
                and not details.get("hidden")
                and details.get("expires") != 1
                and (not wanted or wanted & set(details.get("categories", ())))
            )

        return set(filter(is_allowed, options.get("candidates", self.listable)))


class Calls(RuleBasedStateMachine):
    """One service takes all the examples: each has ids of its own, and erases its items."""

    numbers = itertools.count()

    def __init__(self, service):
        super().__init__()
        self.service, self.reference = service, Reference()
        self.suffix = str(next(self.numbers))

    def teardown(self):
        for item in self.reference.items:
            self.service.call("DELETE", f"/items/{item}{self.suffix}")

    @rule(batch=st.lists(st.tuples(users, items, types), min_size=1, max_size=6))
    def post_events(self, batch):
        body = [{"user": u + self.suffix, "item": i + self.suffix, "type": t} for u, i, t in batch]
        self.service.post("/events", body)
        for user, item, kind in batch:
            self.reference.events.append((self.reference.resolve(user), item, kind))
            self.reference.users.add(self.reference.resolve(user))
            self.reference.items.setdefault(item, {})
            if DEFAULT_WEIGHTS.get(kind, 1) > 0:
                self.reference.listable.add(item)

    @rule(
        item=items,
        change=st.fixed_dictionaries(
            {},
            optional={
                "hidden": st.booleans(),
                "expires": st.sampled_from([None, 1, 9e9]),
                "categories": categories,
            },
        ),
    )
    def put_item(self, item, change):
        self.service.call("PUT", "/items", json=[{"item": item + self.suffix, **change}])
        self.reference.items[item] |= change
        self.reference.listable.add(item)

    @rule(guest=users, into=users)
    def merge(self, guest, into):
        reference = self.reference
        body = {"from": guest + self.suffix, "into": into + self.suffix}
        status, into = (
            self.service.http.post("/merge", json=body).status_code,
            reference.resolve(into),
        )
        is_refused = guest in reference.aliases and reference.aliases[guest] != into
        assert status == (409 if is_refused else 200)
        gone = reference.erased_users - reference.users - reference.aliases.keys()
        is_stale = guest not in reference.users and gone & {guest, into}
        if guest not in reference.aliases and guest != into and not is_stale:
            reference.users = reference.users - {guest} | {into}
            moved = [name for name, user in reference.aliases.items() if user == guest]
            reference.aliases |= dict.fromkeys([guest, *moved], into)
            reference.events = [(reference.resolve(u), i, t) for u, i, t in reference.events]

    @rule(user=users)
    def erase_user(self, user):
        answer, reference = self.service.http.delete(f"/users/{user}{self.suffix}"), self.reference
        assert answer.status_code == (409 if user in reference.aliases else 200)
        if user in reference.aliases:
            assert repr(reference.resolve(user) + self.suffix) in answer.text
            return
        reference.erased_users |= {user, *(x for x, of in reference.aliases.items() if of == user)}
        reference.users.discard(user)
        reference.events = [event for event in reference.events if event[0] != user]
        reference.aliases = {name: of for name, of in reference.aliases.items() if of != user}

    @rule(item=items)
    def erase_item(self, item):
        self.service.call("DELETE", f"/items/{item}{self.suffix}")
        self.reference.events = [event for event in self.reference.events if event[1] != item]
        self.reference.items.pop(item, None)
        self.reference.listable.discard(item)
        self.reference.erased_items.add(item)

    @rule(user=users)
    def look_up(self, user):
        found = self.service.http.get(f"/users/{user}{self.suffix}").json().get("events", [])
        own = [event for event in self.reference.events if event[0] == self.reference.resolve(user)]
        assert [event["item"][0] for event in found] == [item for _, item, _ in own]

    @rule(user=users, item=items, options=list_options)
    def get_lists(self, user, item, options):
        sent, eligible = self.sent(options), self.reference.eligible
        self.check(eligible(user, options), "GET", f"/recommend/{user}{self.suffix}", sent)
        self.check(eligible(None, options), "GET", "/trending", sent)
        self.check(eligible(None, options) - {item}, "GET", f"/similar/{item}{self.suffix}", sent)

    @rule(
        user=users,
        options=list_options,
        more=st.fixed_dictionaries(
            {}, optional={"history": st.lists(items, max_size=3), "candidates": st.lists(items)}
        ),
    )
    def post_for_a_list(self, user, options, more):
        body = self.sent(options | more) | {"user": user + self.suffix}
        self.check(self.reference.eligible(user, options | more), "POST", "/recommend", body)

    def sent(self, options):
        named = options.keys() & {"exclude", "history", "candidates"}
        return options | {key: [item + self.suffix for item in options[key]] for key in named}

    def check(self, eligible, method, path, options):
        """The first page, and the one after it."""
        for _ in range(2):
            answer = self.service.call(
                method, path, **{"params" if method == "GET" else "json": options}
            )
            listed = [entry["item"].removesuffix(self.suffix) for entry in answer["items"]]
            assert len(listed) == len(set(listed)) == min(options["n"], len(eligible))
            assert set(listed) <= eligible
            assert all(isinstance(entry["score"], float) for entry in answer["items"])
            if "next" not in answer:
                return
            eligible, options = eligible - set(listed), options | {"cursor": answer["next"]}


def test_lists_follow_the_reference(start_service):
    service = start_service()
    # With so many other ids, a few catalogued items cast no doubt on the rest.
    service.post("/events", [{"user": 0, "item": n, "type": "impression"} for n in range(20)])
    run_state_machine_as_test(
        lambda: Calls(service), settings=settings(max_examples=40, stateful_step_count=40)
    )
