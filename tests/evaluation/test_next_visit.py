from collections import Counter, defaultdict
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest

from driftrec.errors import InputError
from driftrec.evaluation import ReplayOptions, replay_log
from driftrec.logfile import generate_log

LOG = generate_log(3000, 120, 200)
OPTIONS = ReplayOptions(models=["popular"], next_visit=True, protocol="strict")


def plain_next_visits(rows):
    ndcgs, edges = [], np.linspace(0.8 * len(rows), len(rows), 6).astype(int)
    gains = 1 / np.log2(np.arange(2, 12))
    for start, stop in pairwise(edges):
        counts, own = Counter(item for _, item, _ in rows[:start]), defaultdict(list)
        for position, (user, item, time) in enumerate(rows):
            own[user].append((position, item, time))
        for events in own.values():
            before = [event for event in events if event[0] < start]
            later = events[len(before) :]
            if not (
                before and later and later[0][0] < stop and later[0][2] - before[-1][2] >= 3600
            ):
                continue
            visit = later[:1]
            for event in later[1:]:
                if event[2] - visit[-1][2] >= 3600:
                    break
                visit.append(event)
            unseen = set(counts) - {item for _, item, _ in before}
            ten = sorted(unseen, key=lambda item: (-counts[item], item))[:10]
            hits = np.isin(ten, [item for _, item, _ in visit])
            ndcgs.append(gains @ hits / gains[: len(visit)].sum())
    return {"visits": len(ndcgs), "ndcg": np.mean(ndcgs)}


def test_next_visits_match_a_plain_count():
    firsts = {}
    for user, item, time in zip(LOG.users, LOG.items, LOG.times, strict=True):
        firsts.setdefault((user, item), (user, item, time))
    expected = plain_next_visits(list(firsts.values()))
    assert expected["visits"] > 50
    assert replay_log(LOG, OPTIONS)["results"][0]["next_visit"] == pytest.approx(expected)


def test_next_visits_need_times():
    with pytest.raises(InputError, match="a log with times"):
        replay_log(replace(LOG, times=None), OPTIONS)
