"""What a person waits for: a first start, `send`, and a replay of the default models."""

import time

import polars as pl

from driftrec.evaluation import ReplayOptions, replay_log
from driftrec.logfile import generate_log, read_log
from loadtest.speed.catalogue import command
from loadtest.speed.tools import bodies, feed, heading, row


def waits(run):
    heading("Wait", "Seconds", "Beside")
    began = time.perf_counter()
    run.bench.service(env={"NUMBA_CACHE_DIR": run.folder / "cache"}).start().kill()
    row("A first start, which compiles", f"{time.perf_counter() - began:.0f}", "")

    log, path = generate_log(1_500_000, 100_000, 20_000), run.folder / "log.csv"
    pl.DataFrame(log.events()).write_csv(path)
    batches = feed(run.bench.service().start(), bodies(log, size=5000))
    sending = command(run.bench.service().start(), "send", path)
    row(
        "`send` of 1.5 million events",
        f"{sending:.1f}",
        f"{batches / sending:.2f} of the rate of batches",
    )

    for path in run.logs:
        log = read_log(path).log
        replay_log(generate_log(100, 10, 10), ReplayOptions())
        began = time.perf_counter()
        results = replay_log(log, ReplayOptions())["results"]
        together, began = time.perf_counter() - began, time.perf_counter()
        for result in results:
            replay_log(log, ReplayOptions(models=[result["model"]]))
        share = together / (time.perf_counter() - began)
        row(
            f"`replay` of {path.name.partition('.')[0]}",
            f"{together:.1f}",
            f"{share:.2f} of one by one",
        )
