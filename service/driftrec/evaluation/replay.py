"""Replays a log through models and reports how well each ranked it."""

from itertools import pairwise
from typing import Any

import numpy as np

from driftrec import __version__
from driftrec.engine.loops.learning import UNSCORED
from driftrec.evaluation import metrics
from driftrec.evaluation.dataset import Dataset, dataset_of, first_of_pairs
from driftrec.evaluation.next_visit import cuts_of, next_visit_figures
from driftrec.evaluation.options import ReplayOptions
from driftrec.evaluation.passes import Pass, Progress, run_pass
from driftrec.evaluation.sampler import Sampler
from driftrec.evaluation.shape import shape_of, tied_share
from driftrec.evaluation.threads import side_by_side
from driftrec.logfile.log import Log
from driftrec.models import DEFAULT_MODEL, Spec, parse_spec
from driftrec.schema.event_types import DEFAULT_WEIGHTS

Figures = dict[str, Any]
_ITEM_EVENTS = (0, 1, 5, 20, 100)


def figures_of(spec: Spec, dataset: Dataset, done: Pass) -> Figures:
    """What the ranks and predictions of one pass come to."""
    options, inputs, scored = dataset.options, dataset.inputs, done.ranks != UNSCORED
    ranks, is_new = done.ranks[scored], dataset.by_stranger[scored]
    gains = metrics.gains(ranks, options.k)
    figures: Figures = {
        "model": str(spec),
        "params": spec.params.model_dump(),
        "scored": len(ranks),
        **metrics.top_k_figures(ranks, options.k),
    }
    for name, part in (("new_users", gains[is_new]), ("returning_users", gains[~is_new])):
        figures[name] = {"scored": len(part), "ndcg": metrics.mean(part)}
    earlier = dataset.earlier_events[scored]
    figures["by_item_events"] = [
        {"from": low, "scored": len(part), "ndcg": metrics.mean(part)}
        for low, high in pairwise([*_ITEM_EVENTS, np.inf])
        for part in [gains[(low <= earlier) & (earlier < high)]]
    ]
    if options.full_rank:
        figures |= metrics.full_rank_figures(ranks, done.choices[scored])
    if len(done.predictions):
        predictions = np.where(np.isnan(done.predictions), dataset.mean_ratings, done.predictions)
        rated = dataset.in_test & dataset.rated & np.isfinite(predictions)
        figures["rmse"] = metrics.rmse(predictions[rated], dataset.values[rated])
    elif spec.model.rates:
        outcome = "learned nothing" if spec.model.online else "was fitted to counts"
        figures["note"] = f"the log has no ratings, so {spec.name} {outcome} and has no RMSE"
    if options.is_offline:
        rows = first_of_pairs(dataset.users, inputs.items, scored)
        choices = done.choices[rows] if options.full_rank else None
        figures["per_user"] = metrics.per_user_figures(
            dataset.users[rows], done.ranks[rows], dataset.values[rows], choices, options.k
        )
    return figures | {
        "seconds": done.seconds,
        "events_per_second": len(dataset) / done.seconds if done.seconds else 0.0,
        "timeline": metrics.timeline(inputs.times[scored], gains, options.period),
    }


def difference_of(dataset: Dataset, done: Pass, baseline: Pass) -> Figures:
    scored, k = done.ranks != UNSCORED, dataset.options.k
    gaps = metrics.gains(done.ranks[scored], k) - metrics.gains(baseline.ranks[scored], k)
    return metrics.difference(dataset.users[scored], gaps)


def _scored_events(dataset: Dataset, done: Pass) -> Figures:
    log, inputs, scored = dataset.log, dataset.inputs, done.ranks != UNSCORED
    return {
        "time": inputs.times[scored].tolist(),
        "user": [log.user_ids[user] for user in dataset.users[scored].tolist()],
        "item": [log.item_ids[item] for item in inputs.items[scored].tolist()],
    }


def replay_log(log: Log, options: ReplayOptions, progress: Progress | None = None) -> Figures:
    names = options.models or dict.fromkeys([DEFAULT_MODEL, "mf", "amf", "trending"])
    specs, dataset = [parse_spec(name) for name in names], dataset_of(log, options)
    about: Figures = {"events": len(log), "users": len(log.user_ids), "items": len(log.item_ids)}
    about["described_items"] = int(np.count_nonzero(dataset.inputs.terms[:, 0]))
    about["tied_share"] = tied_share(log)
    if options.diagnostics:
        about["shape"] = shape_of(log)
    report = {"log": about, **options.model_dump(exclude={"models"}), "version": __version__}
    report["changed_weights"] = dict(sorted(options.weights.items() - DEFAULT_WEIGHTS.items()))
    cuts = cuts_of(dataset) if options.next_visit else None

    def evaluate(spec: Spec, tell: Progress) -> tuple[Figures, Pass]:
        sampler = Sampler(dataset)
        done = run_pass(spec, dataset, tell, sampler)
        result = figures_of(spec, dataset, done) | sampler.variety()
        if cuts:
            result["next_visit"] = next_visit_figures(spec, dataset, cuts)
        if options.diagnostics:
            result["diagnostics"] = sampler.diagnostics()
        if options.ranks:
            result["ranks"] = done.ranks[done.ranks != UNSCORED].tolist()
        return result, done

    (first_result, first), *others = side_by_side(evaluate, specs, progress)
    for result, done in others:
        result["difference"] = {"from": str(specs[0]), **difference_of(dataset, done, first)}
    results = [first_result, *(result for result, _ in others)]
    if options.ranks:
        report["events"] = _scored_events(dataset, first)
    return report | {"results": results}
