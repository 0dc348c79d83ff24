"""Experiments, counts of lists and ignored items, in snapshots and in exports."""

import copy
from collections.abc import Iterator

import numpy as np
from msgspec import structs

from driftrec.engine.facts.events import Row
from driftrec.engine.facts.facts import Facts
from driftrec.engine.facts.ids import Ids
from driftrec.engine.snapshot import as_lines, from_lines, prefixed, under
from driftrec.kernels.arrays import Array, Steps, copied, copy_of, spans
from driftrec.schema.records import Split

LEAST_EXPORTED = 0.01  # of a count of impressions
_USERS_A_ROW = 100


def save_traffic(facts: Facts) -> dict[str, Array]:
    experiments = facts.experiments.named.values()
    arrays = {
        "experiments": as_lines(experiment.split for experiment in experiments),
        "lists": as_lines(facts.lists.items()),
        "token_secret": as_lines([facts.token_secret]),
    }
    for number, experiment in enumerate(experiments):
        names, arms, times = experiment.frozen()
        own = {"users": as_lines(names), "arms": arms, "times": times}
        own["outcomes"] = copy_of(experiment.parked_outcomes[: len(names)])
        arrays |= prefixed(str(number), own | {"free": np.array(experiment.users.free, np.int64)})
    return arrays | prefixed("impressions", facts.impressions.saved(len(facts.users.names)))


def load_traffic(facts: Facts, arrays: dict[str, Array]) -> None:
    facts.lists = dict(from_lines(arrays["lists"], tuple[tuple[int, int], int]))
    [facts.token_secret] = from_lines(arrays["token_secret"], str | None)  # type: ignore[arg-type]
    facts.impressions.load(under("impressions", arrays))
    for number, split in enumerate(from_lines(arrays["experiments"], Split)):
        facts.experiments.start(split)
        experiment, own = facts.experiments.named[split.name], under(str(number), arrays)
        experiment.users = Ids(from_lines(own["users"], str))
        experiment.users.free = own["free"].tolist()
        experiment.arms, experiment.times = own["arms"], own["times"]
        experiment.parked_outcomes = own["outcomes"]


def estimate_traffic(facts: Facts) -> int:
    exposed = sum(len(experiment.users.names) for experiment in facts.experiments.named.values())
    impressions = facts.impressions
    row_bytes: int = impressions.items[0].nbytes + impressions.levels[0].nbytes
    return 60 * exposed + impressions.used * row_bytes


def export_traffic(facts: Facts, labels: dict[str, list[str]]) -> Steps[Iterator[list[Row]]]:
    """As it is during these steps. `labels` holds the ids by slot."""
    experiments = [(structs.asdict(x.split), x.frozen()) for x in facts.experiments.named.values()]
    lists, impressions = sorted(facts.lists.items()), copy.copy(facts.impressions)
    for name in ("rows", "items", "levels"):
        array = getattr(impressions, name)
        setattr(impressions, name, (yield from copied(array, len(array))))
    users = np.flatnonzero(impressions.rows)
    times = facts.last_active[users]

    def chunks() -> Iterator[list[Row]]:
        for split, (names, arms, exposed) in experiments:
            yield [{"kind": "experiment", **split}]
            for span in spans(len(names), _USERS_A_ROW):
                rows = zip(names[span], arms[span].tolist(), exposed[span].tolist(), strict=True)
                held = [row for row in rows if row[0]]
                yield [{"kind": "exposures", "experiment": split["name"], "users": held}]
        yield [
            {"kind": "lists", "origin": labels["recommendations"][code], "day": day, "lists": count}
            for (code, day), count in lists
        ]
        for span in spans(len(users), _USERS_A_ROW // 4):
            yield [
                ignored_row(labels["users"][user], time, counts, labels["items"])
                for user, time in zip(users[span].tolist(), times[span].tolist(), strict=True)
                if (counts := impressions.counts_of(user, time, LEAST_EXPORTED))
            ]

    return chunks()


def ignored_row(user: str, time: float, counts: dict[int, float], names: list[str]) -> Row:
    items = {names[item]: count for item, count in counts.items()}
    return {"kind": "ignored", "by": user, "at": time, "items": items}
