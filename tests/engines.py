"""Short ways to drive an engine."""

import numpy as np

from driftrec.engine.engine import Engine
from driftrec.evaluation import ReplayOptions
from driftrec.evaluation.dataset import dataset_of
from driftrec.evaluation.passes import run_pass
from driftrec.kernels.arrays import finish
from driftrec.models import parse_spec
from driftrec.schema.events import Events
from driftrec.schema.lists import ListRequest
from driftrec.schema.records import Configure

NOW = 2e9


def engine_of(spec, *records, **more):
    engine = Engine()
    apply(engine, Configure(spec, **more), *records)
    return engine


def apply(engine, *records):
    """Each record, with the builds that it calls for. Returns the outcome of the last."""
    for record in records:
        outcome = finish(engine.apply(record))
        engine.finish_builds()
    return outcome


def events(*rows, time=1.7e9, **more):
    """From rows like "ann tea" or "ann tea purchase"."""
    users, items, types = zip(*([*row.split(), ""][:3] for row in rows), strict=True)
    return Events(list(users), list(items), [time] * len(rows), list(types), **more)


def events_of(log, start=0, stop=None):
    part = slice(start, stop)
    return Events(
        [log.user_ids[user] for user in log.users[part]],
        [log.item_ids[item] for item in log.items[part]],
        log.times[part].tolist(),
        [log.type_names[kind] for kind in log.types[part]],
        **{name: column[part].tolist() for name, column in log.numbers.items()},
    )


def ask(engine, user=None, **options):
    return engine.recommend(ListRequest(user=user, **{"now": NOW} | options))


def listed(engine, user=None, **options):
    return [entry.item for entry in ask(engine, user, **options).items]


def stored_of(engine, user):
    return finish(engine.describe_user(user))


def replayed(spec, log, **options):
    """Each event's rank, from a pass that nothing watches."""
    return run_pass(parse_spec(spec), dataset_of(log, ReplayOptions(**options))).ranks


def all_lists(engine, users, **options):
    return [ask(engine, user, n=30, **options) for user in users]


def ranks_by_asking(engine, log, start=0, stop=None, k=100, **options):
    """Ask for a list before sending each event, as an app would. A miss is 0."""
    ranks = []
    for position in range(start, stop or len(log)):
        event = events_of(log, position, position + 1)
        items = listed(engine, event.users[0], n=k, **options)
        ranks.append(items.index(event.items[0]) + 1 if event.items[0] in items else 0)
        apply(engine, event)
    return np.array(ranks)


def ndcg(ranks):
    return np.sum(1 / np.log2(ranks[ranks > 0] + 1)) / np.sum(ranks >= 0)
