"""What each part of `blend` is worth, and how it holds up on repeats and on a busy site.

python -m loadtest.blend_worth LOG... [--only parts repeats busy]
"""

import argparse
from dataclasses import replace
from pathlib import Path
from statistics import geometric_mean

import numpy as np

from driftrec.evaluation import ReplayOptions, replay_log
from driftrec.logfile import read_log
from loadtest.speed.tools import heading, row

_CHANGES = (
    *("", "linked=0", "learning_rate=0", "shortlist=0", "linked=0,learning_rate=0,shortlist=0"),
    *("linked=10", "negatives=20", "factors=64", "shortlist=300"),
)
_COPIES, _COPIED_EVENTS = 50, 30_000


def ndcg(spec, log, **options):
    return replay_log(log, ReplayOptions(models=[spec], **options))["results"][0]["ndcg"]


def show(name, figures, baseline):
    change = geometric_mean(figures) / geometric_mean(baseline) - 1
    row(name, *(f"{figure:.4f}" for figure in figures), f"{change:+.1%}")


def parts(logs):
    for change in _CHANGES:
        spec = f"blend:{change}".rstrip(":")
        yield f"`{spec}`", [ndcg(spec, log, protocol="strict") for log in logs]


def repeats(logs):
    for spec in ("habit", "blend"):
        yield f"`{spec}`", [ndcg(spec, log, include_seen=True) for log in logs]


def _busy(log, lag):
    """Copies with users of their own, each `lag` events behind the one before."""
    source, copy = np.divmod(np.arange(len(log) * _COPIES), _COPIES)
    order = np.argsort(source + lag * copy, kind="stable")
    source, copy = source[order], copy[order]
    return replace(
        log,
        users=(log.users[source] * _COPIES + copy).astype(np.int32),
        user_ids=list(map(str, range(len(log.user_ids) * _COPIES))),
        items=log.items[source],
        types=log.types[source],
        times=log.times[np.minimum(source + lag * copy, len(log) - 1)],
    )


def busy(logs):
    logs = [log.head(_COPIED_EVENTS) for log in logs]
    yield "As it is", [ndcg("blend", log) for log in logs]
    yield f"{_COPIES} copies in step", [ndcg("blend", _busy(log, 0)) for log in logs]
    yield f"{_COPIES} copies, 100 events apart", [ndcg("blend", _busy(log, 100)) for log in logs]


def main():
    studies = {study.__name__: study for study in (parts, repeats, busy)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("logs", nargs="+", type=Path)
    parser.add_argument("--only", nargs="+", choices=studies, default=list(studies))
    flags = parser.parse_args()
    logs = [read_log(path).log for path in flags.logs]
    for name in flags.only:
        print()
        heading(name, *(path.name.partition(".")[0] for path in flags.logs), "Change")
        baseline = None
        for label, figures in studies[name](logs):
            show(label, figures, baseline := baseline or figures)


if __name__ == "__main__":
    main()
