"""What each part of `blend` is worth, and how it holds up on repeats.

python -m loadtest.blend_worth LOG... [--only parts repeats]
"""

import argparse
from pathlib import Path
from statistics import geometric_mean

from driftrec.evaluation import ReplayOptions, replay_log
from driftrec.logfile import read_log
from loadtest.speed.tools import heading, row

_CHANGES = (
    *("", "linked=0", "learning_rate=0", "shortlist=0", "linked=0,learning_rate=0,shortlist=0"),
    *("linked=10", "negatives=20", "factors=64", "shortlist=300"),
)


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


def main():
    studies = {study.__name__: study for study in (parts, repeats)}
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
