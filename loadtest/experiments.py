"""Whether experiments' intervals hold under peeking, and what experiments and impressions cost.

python -m loadtest.experiments [--only peeking power speed impressions]
"""

import argparse
import tempfile
from pathlib import Path

import msgspec
import numpy as np

from driftrec.engine.earnings.statistics import Sample, is_uneven, lift
from driftrec.logfile import generate_log
from loadtest.processes import Bench
from loadtest.speed.serving import USERS
from loadtest.speed.tools import Run, bodies, feed, heading, memory, row
from loadtest.workload import wait_for_builds

LOOKS, METRICS = 50, 3
AMOUNTS = {
    "even": lambda draw, count: np.full(count, 30.0),
    "log-normal": lambda draw, count: draw.lognormal(3, 1.5, count),
    "Pareto, of infinite variance": lambda draw, count: 10 * (1 + draw.pareto(1.2, count)),
}


def looks_at_arm(draw, users, rate, amounts):
    """The three metrics' samples at each look. A fifth of those who click buy."""
    clicked = draw.random(users) < rate
    bought = clicked & (draw.random(users) < 0.2)
    values = np.array([clicked, bought, bought * amounts(draw, users)]).reshape(METRICS, LOOKS, -1)
    totals, squares = values.sum(2).cumsum(1).T.tolist(), (values**2).sum(2).cumsum(1).T.tolist()
    return [
        [Sample((look + 1) * users // LOOKS, *pair) for pair in zip(*sums, strict=True)]
        for look, sums in enumerate(zip(totals, squares, strict=True))
    ]


def intervals(draw, users, rates, amounts):
    """By look, by metric: the low and the high end, or NaN."""
    arms = (looks_at_arm(draw, users, rate, amounts) for rate in rates)
    found = [
        [lift(*pair, METRICS) for pair in zip(*look, strict=True)]
        for look in zip(*arms, strict=True)
    ]
    return np.array([[(x["low"], x["high"]) for x in look] for look in found], np.float64)


def false_alarms(runs, users, amounts):
    draw = np.random.default_rng(0)
    ends = np.array([intervals(draw, users, (0.05, 0.05), amounts) for _ in range(runs)])
    return np.mean(((ends[..., 0] > 0) | (ends[..., 1] < 0)).any(axis=(1, 2)))


def with_a_lift(runs, users):
    """The share of runs whose intervals always cover it, and the look at which each finds it."""
    draw = np.random.default_rng(0)
    ends = np.array(
        [intervals(draw, users, (0.05, 0.06), AMOUNTS["log-normal"]) for _ in range(runs)]
    )
    missed = ((ends[..., 0] > 0.2) | (ends[..., 1] < 0.2)).any(axis=(1, 2))
    is_found = ends[:, :, 0, 0] > 0
    return 1 - missed.mean(), np.where(is_found.any(1), is_found.argmax(1) + 1, LOOKS + 1)


def peeking(_):
    heading("Amounts", "Users an arm", "Ever show a difference")
    for name, amounts in AMOUNTS.items():
        for users in (1000, 50_000):
            row(name, f"{users:,}", f"{false_alarms(1000, users, amounts):.1%}")
    firsts = np.random.default_rng(0).binomial(1000, 0.5, (1000, LOOKS)).cumsum(1).tolist()
    alarms = [
        any(is_uneven([x, 1000 * (n + 1) - x], [1, 1]) for n, x in enumerate(run)) for run in firsts
    ]
    print(f"\nA sound split is called uneven in {np.mean(alarms):.1%} of runs.")


def power(_):
    covered, looks = with_a_lift(1000, users := 50_000)
    half, most = np.percentile(looks, [50, 80]) * users / LOOKS
    print(f"Always covered in {covered:.1%}; found by {half:,.0f} users an arm in half the runs,")
    print(f"and by {most:,.0f} in 80% of them.")


def speed(run):
    service = run.bench.service().start()
    feed(service, bodies(generate_log(1_000_000, USERS, 10_000, every_item=True)))
    service.call("PUT", "/models/twin", json={"spec": "blend"})
    wait_for_builds(service)
    service.post("/snapshot")
    service.call(
        "PUT", "/experiments/test", json={"arms": {"default": 1, "twin": 1}, "placement": "in"}
    )
    path = f'"/recommend/u" .. math.random(0, {USERS - 1}) .. "?placement='
    rounds = [
        [
            run.wrk(service.url, f'wrk.format("GET", {path}{place}")', 16, 3)
            for place in ("out", "in")
        ]
        for _ in range(5)
    ]
    outside, inside = np.median(rounds, axis=0)
    users = sum(arm["users"] for arm in service.get("/experiments/test")["arms"])
    print(
        f"{inside:,.0f} requests/s in an experiment, {inside / outside:.0%} of those outside one."
    )
    first = rounds[0][1] / rounds[0][0]
    print(f"The first round, which exposes most of the {users:,} users: {first:.0%}.")


def impressions(run):
    log, draw = generate_log(200_000, 20_000, 10_000), np.random.default_rng(0)
    heading("Traffic", "More memory, MiB", "Snapshot, MiB")
    for shown in (0, 50):

        def batches(shown=shown):
            for start in range(0, len(log), 100):
                clicks = log.events(start, start + 100)
                items = draw.choice(log.items, (100, shown)).tolist()
                lists = [
                    {
                        "user": x["user"],
                        "time": x["time"],
                        "type": "impression",
                        "items": [f"i{n}" for n in own],
                    }
                    for x, own in zip(clicks, items, strict=True)
                ]
                yield msgspec.json.encode(clicks + lists * bool(shown))

        service = run.bench.service().start()
        before = memory(service.process.pid)
        feed(service, batches())
        size = service.post("/snapshot")["bytes"] / 2**20
        more = 1024 * (memory(service.process.pid) - before)
        row(f"{shown} impressions a click", f"{more:.0f}", f"{size:.1f}")
        service.kill()


def main():
    parts = {part.__name__: part for part in (peeking, power, speed, impressions)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    for name in parser.parse_args().only:
        print(f"\n## {name}\n", flush=True)
        with tempfile.TemporaryDirectory() as folder, Bench(folder) as bench:
            parts[name](Run(bench, Path(folder), [], None, {}))


if __name__ == "__main__":
    main()
