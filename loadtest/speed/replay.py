"""Test-then-train on real logs, on one core."""

from collections import defaultdict
from statistics import geometric_mean

from driftrec.evaluation import ReplayOptions, replay_log
from driftrec.logfile import read_log
from driftrec.models import MODELS
from loadtest.speed.tools import heading, row

_PEER_MODELS = {"mf": "mf", "amf": "amf", "blend": "mf"}


def _strict(log, model):
    return replay_log(log, ReplayOptions(models=[model], protocol="strict"))["results"][0]


def beside_alpenglow(run):
    heading("Log", "Model", "NDCG@100", "Peer's", "Ratio", "Events/s", "Peer's", "Ratio")
    speed_ups = defaultdict(list)
    for path in run.logs:
        log = read_log(path).log
        for model, peer_model in _PEER_MODELS.items():
            theirs, ours = run.alpenglow(path, peer_model), _strict(log, model)
            ndcgs, rates = ((ours[key], theirs[key]) for key in ("ndcg", "events_per_second"))
            speed_ups[model].append(rates[0] / rates[1])
            row(
                *(path.name.removesuffix(".csv.gz"), model),
                *(*(f"{ndcg:.4f}" for ndcg in ndcgs), f"{ndcgs[0] / ndcgs[1]:.3f}"),
                *(*(f"{rate:,.0f}" for rate in rates), f"{speed_ups[model][-1]:.1f}x"),
            )
    for model, ratios in speed_ups.items() if run.alpenglow_python else ():
        print(f"\n{model}: {geometric_mean(ratios):.1f}x in geometric mean", end="")
    print()


def every_model(run):
    logs = {path.name.removesuffix(".csv.gz"): read_log(path).log for path in run.logs}
    heading("Model", *logs, "Events/s")
    for model in MODELS:
        results = [_strict(log, model) for log in logs.values()]
        rate = geometric_mean(result["events_per_second"] for result in results)
        row(f"`{model}`", *(f"{result['ndcg']:.4f}" for result in results), f"{rate:,.0f}")
