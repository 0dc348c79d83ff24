"""What lists have earned and how experiments stand, as plain values."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from datetime import date, timedelta
from typing import TYPE_CHECKING, Any

import numpy as np

from driftrec.engine.earnings.attribution import Attribution
from driftrec.engine.earnings.statistics import Sample, is_uneven, lift
from driftrec.engine.facts.experiments import Experiment
from driftrec.engine.facts.facts import Facts
from driftrec.kernels.arrays import Array, Steps, spans
from driftrec.schema.earnings import Arm, DailyEarnings, Earnings, Lift, Report, Results
from driftrec.schema.origins import origin_of

if TYPE_CHECKING:
    from driftrec.engine.engine import Engine

DAYS = 30
_METRICS = {
    "click_rate": "click rate",
    "conversion_rate": "conversion rate",
    "revenue_per_user": "revenue per user",
}
_USERS_A_STEP = 1000


def earnings(
    facts: Facts, attribution: Attribution, unlogged: Mapping[tuple[str, int], int], now: float
) -> Steps[Report]:
    """`unlogged` holds the lists that this process has yet to tell the log of."""
    first = int(now // 86_400) - DAYS + 1
    sums = yield from attribution.sums(facts, first, DAYS)
    names = facts.events.origins.names
    lists = Counter({(names[code], day): count for (code, day), count in facts.lists.items()})
    figures: defaultdict[tuple[str, str, int], Array] = defaultdict(lambda: np.zeros(4))
    for (text, day), count in (lists + Counter(unlogged)).items():
        model, _, placement = origin_of(text)
        figures[model, placement, day - first if 0 <= day - first < DAYS else DAYS][0] += count
    for code, place in np.argwhere(sums[1:].any(axis=2)).tolist():
        model, _, placement = origin_of(names[code + 1])
        figures[model, placement, place][1:] += sums[code + 1, place]

    totals: defaultdict[tuple[str, str], Array] = defaultdict(lambda: np.zeros(4))
    days = []
    for (model, placement, place), row in sorted(figures.items()):
        totals[model, placement] += row
        if place < DAYS:
            when = str(date(1970, 1, 1) + timedelta(first + place))
            days.append(DailyEarnings(model, placement or None, *_rounded(row), when))
    _, _, purchases, revenue = _rounded(np.append(0, sums[0].sum(axis=0)))
    rows = [
        Earnings(model, place or None, *_rounded(row)) for (model, place), row in totals.items()
    ]
    return Report(rows, days, purchases, revenue)


def _rounded(row: Array) -> tuple[int, int, int, float]:
    return int(row[0]), int(row[1]), int(row[2]), round(float(row[3]), 6)


def outcomes_of(engine: "Engine", name: str | None = None) -> Steps[list[tuple[Experiment, Array]]]:
    """Of every experiment, or of the one with this name."""
    found = []
    for experiment in list(engine.facts.experiments.named.values()):
        if name in (None, experiment.split.name):
            yield
            found.append((experiment, engine.attribution.outcomes(experiment)))
    return found


def results(experiment: Experiment, outcomes: Array) -> Steps[Results]:
    arms = experiment.arms.copy()
    arms[experiment.users.free] = -1
    split, rows = experiment.split, min(len(outcomes), len(experiment.users.names))
    arms = arms[:rows]
    samples = []
    for number in range(len(experiment.models)):
        samples.append([Sample.of(values) for values in outcomes[:rows][arms == number].T])
        yield
    described, comparisons = [], len(_METRICS) * (len(samples) - 1)
    for model, own in zip(experiment.models, samples, strict=True):
        users = own[0].count_
        click, conversion, revenue = (sample.total / max(1, users) for sample in own)
        described.append(Arm(model, split.arms[model], users, click, conversion, revenue))
        if own is not samples[0]:
            pairs = zip(_METRICS, samples[0], own, strict=True)
            described[-1].lift = {
                name: Lift(**lift(control, arm, comparisons)) for name, control, arm in pairs
            }
    uneven = is_uneven([arm.users for arm in described], list(split.arms.values()))
    summary = _summary(described, uneven)
    return Results(
        split.name, split.placement, split.started, split.ended, described, uneven, summary
    )


def _summary(arms: list[Arm], is_uneven: bool) -> str:
    if is_uneven:
        counts = " and ".join(f"{arm.users:,}" for arm in arms)
        return (
            f"The arms have {counts} users, which is not the split that was asked for. "
            "Do not trust these results until you know why."
        )
    control, sentences = arms[0].model, []
    for arm in arms[1:]:
        found = [_finding(_METRICS[name], x) for name, x in (arm.lift or {}).items()]
        if clear := [text for text in found if text]:
            sentences.append(f"Compared with {control}, {arm.model} has {', and '.join(clear)}.")
        else:
            count = arm.users + arms[0].users
            users = "one user" if count == 1 else f"{count:,} users"
            sentences.append(f"After {users}, {arm.model} and {control} show no clear difference.")
    return " ".join(sentences)


def _finding(metric: str, found: Lift) -> str | None:
    if found.low is None or found.high is None or found.low <= 0 <= found.high:
        return None
    if found.value is None:
        return f"a higher {metric}"
    least, most = sorted([abs(found.low), abs(found.high)])
    way = "higher" if found.low > 0 else "lower"
    return f"a {metric} that is {abs(found.value):.0%} {way} ({least:.0%} to {most:.0%})"


def users_of(experiment: Experiment, outcomes: Array) -> Iterator[list[dict[str, Any]]]:
    """Each exposed user as they are at this call, in chunks."""
    names, arms, times = experiment.frozen()

    def chunk(span: slice) -> list[dict[str, Any]]:
        rows = zip(
            names[span], arms[span], times[span].tolist(), outcomes[span].tolist(), strict=True
        )
        return [
            {"user": name, "model": experiment.models[arm], "exposed": time}
            | {"clicked": bool(clicked), "converted": bool(converted), "revenue": revenue}
            for name, arm, time, (clicked, converted, revenue) in rows
            if name
        ]

    return map(chunk, spans(min(len(names), len(outcomes)), _USERS_A_STEP))
