"""Whether the default lists make sense: ratings, trending, a crawler and similar items.

python -m loadtest.quality LOGS [--only genres liked trending crawler similar]

LOGS is the folder that docs/quality.md describes. `similar` needs the `bench` extra.
"""

import argparse
import csv
import gzip
import warnings
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
from scipy import sparse
from sklearn.feature_extraction.text import TfidfVectorizer

from driftrec import Recommender
from driftrec.engine.loops.learning import UNSCORED
from driftrec.evaluation import ReplayOptions
from driftrec.evaluation.dataset import dataset_of
from driftrec.evaluation.metrics import gains
from driftrec.evaluation.next_visit import cuts_of
from driftrec.evaluation.next_visit import next_visit_figures as next_visits
from driftrec.evaluation.passes import run_pass
from driftrec.logfile import read_log
from driftrec.models import parse_spec
from driftrec.models.base import DAY
from loadtest.speed.tools import heading, row

FILMS = "as-published/ml-latest-small/ratings.csv"
RATED = {"ml-latest-small": FILMS, "MovieTweetings 10K": "as-published/movietweetings/ratings.dat"}
ACCURACY_LOGS = ("30music", "movietweetings", "online-retail", "deskdrop")
CATALOGUES = {
    FILMS: "as-published/ml-latest-small/movies.csv",
    "amazon-beauty.csv.gz": "amazon-beauty-items.csv.gz",
    "library.csv.gz": "library-items.csv.gz",
}
_NO_GENRES = {"IMAX", "(no genres listed)"}
_HINDSIGHT_DAYS = (1, 7, 90)
_GAINS = gains(np.arange(1, 11))


@cache
def log_at(path):
    return read_log(path).log


def name_of(path):
    name = Path(path).name.partition(".")[0]
    return Path(path).parent.name if name == "ratings" else name


def taught(log, model="blend", rows=slice(None)):
    recommender = Recommender(model, rating_scale=log.rating_scale)
    users, items = np.array(log.user_ids)[log.users[rows]], np.array(log.item_ids)[log.items[rows]]
    numbers = {name: column[rows].tolist() for name, column in log.numbers.items()}
    recommender.learn_many(users.tolist(), items.tolist(), log.times[rows].tolist(), **numbers)
    return recommender


def listed(entries):
    return [entry.item for entry in entries]


def categories_of(path):
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt", encoding="utf-8") as file:
        _, *rows = csv.reader(file)
    return {item: [*filter(None, categories.split("|"))] for item, _, categories, *_ in rows}


def genres(folder):
    """Of a new user's ten, those of the genre whose eight best-known films they have rated."""
    log, of = log_at(folder / FILMS), categories_of(folder / CATALOGUES[FILMS])
    recommender, by_fame = taught(log), np.argsort(-np.bincount(log.items), kind="stable")
    heading("Genre", "Rated 5", "Rated 0.5", "For a stranger")
    for genre in sorted({genre for names in of.values() for genre in names} - _NO_GENRES):
        films = [film for film in (log.item_ids[slot] for slot in by_fame) if genre in of[film]][:8]
        for rating in (5, 0.5):
            users, times = [f"{genre} {rating}"] * 8, [log.times[-1]] * 8
            recommender.learn_many(users, films, times, ratings=[rating] * 8)
        lists = (listed(recommender.recommend(f"{genre} {rating}")) for rating in (5, 0.5, None))
        row(genre, *(sum(genre in of[film] for film in films) for films in lists))


def liked(folder):
    """NDCG@100 on the ratings in the top three tenths of the scale."""
    heading("Log", "Liked ratings", "Ratings ignored", "Ratings read", "Change")
    for name, path in RATED.items():
        log = log_at(folder / path)
        low, high = log.rating_scale
        is_liked = log.numbers["ratings"] >= low + 0.7 * (high - low)
        ignored, read = (
            gains(run_pass(parse_spec("blend"), dataset_of(x, ReplayOptions())).ranks[is_liked])
            for x in (replace(log, numbers={}), log)
        )
        change = f"{read.mean() / ignored.mean() - 1:+.1%}"
        row(name, f"{len(read):,}", f"{ignored.mean():.4f}", f"{read.mean():.4f}", change)


def _best_sellers(log, cuts, days):
    """Next-visit NDCG of plain counts of events, with one half-life."""
    ndcgs = []
    for position, visits in cuts:
        users, items, times = log.users[:position], log.items[:position], log.times[:position]
        counts = np.bincount(items, np.exp2((times - times[-1]) / (days * DAY)))
        best = np.argsort(-counts, kind="stable")[:2000]
        seen = sparse.csr_array((np.ones(position), (users, items)))[:, best].tolil().rows
        for user, sought in visits:
            ten = np.delete(
                best[: 10 + len(seen[user])], [x for x in seen[user] if x < 10 + len(seen[user])]
            )[:10]
            ndcgs.append(_GAINS[: len(ten)] @ np.isin(ten, sought) / _GAINS[: len(sought)].sum())
    return np.mean(ndcgs)


def _most_steered(log):
    """The most of the ten that change without one of the last 20 users, or the 5 busiest lately."""
    whole = set(listed(taught(log, "trending").recommend()))
    latest = list(dict.fromkeys(log.users[::-1][:5000].tolist()))[:20]
    busiest = np.argsort(-np.bincount(log.users[-len(log) // 50 :]))[:5].tolist()
    others = (taught(log, "trending", log.users != user) for user in {*latest, *busiest})
    return max(len(whole - set(listed(other.recommend()))) for other in others)


def trending(folder):
    heading("Log", "Visits", "`trending`", "Best-sellers in hindsight", "Ratio", "Most steered")
    for path in [
        *sorted(x for x in folder.glob("*.csv.gz") if "items" not in x.name),
        folder / FILMS,
    ]:
        log = log_at(path)
        dataset = dataset_of(log, ReplayOptions())
        cuts = cuts_of(dataset)
        ours = next_visits(parse_spec("trending"), dataset, cuts)
        best = max(_best_sellers(log, cuts, days) for days in _HINDSIGHT_DAYS)
        figures = f"{ours['ndcg']:.4f}", f"{best:.4f}", f"{ours['ndcg'] / best:.2f}"
        row(name_of(path), f"{ours['visits']:,}", *figures, _most_steered(log))


def _with_crawler(log, cut, seconds):
    """The log up to 1,000 events past the cut, where one more user has just viewed every item."""
    items = np.random.default_rng(cut).permutation(np.unique(log.items[:cut]))
    times = log.times[cut - 1] - seconds * np.arange(len(items))[::-1]

    def joined(column, crawled):
        crawled = np.broadcast_to(crawled, len(items)).astype(column.dtype)
        return np.concatenate([column[:cut], crawled, column[cut : cut + 1000]])[order]

    order = np.argsort(
        np.concatenate([log.times[:cut], times, log.times[cut : cut + 1000]]), kind="stable"
    )
    return replace(
        log,
        users=joined(log.users, len(log.user_ids)),
        items=joined(log.items, items),
        types=joined(log.types, 0),
        times=joined(log.times, times),
        user_ids=[*log.user_ids, "crawler"],
    )


def _last_ndcg(log):
    options = ReplayOptions(split="online", test_share=1000 / len(log))
    ranks = run_pass(parse_spec("blend"), dataset_of(log, options)).ranks[-1000:]
    return gains(ranks[ranks != UNSCORED]).mean()


def crawler(folder):
    """What a crawl costs the next 1,000 events, on average over three places in the log."""
    heading("Log", "NDCG@100", "After a crawl in an instant", "At one item a second")
    for name in ACCURACY_LOGS:
        log = log_at(folder / f"{name}.csv.gz")
        cuts = [int(share * len(log)) for share in (0.3, 0.5, 0.8)]
        clean = np.mean([_last_ndcg(log.head(cut + 1000)) for cut in cuts])
        crawled = (
            np.mean([_last_ndcg(_with_crawler(log, cut, seconds)) for cut in cuts])
            for seconds in (0, 1)
        )
        row(name, f"{clean:.4f}", *(f"{ndcg / clean - 1:+.1%}" for ndcg in crawled))


def similar(folder):
    """The mean TF-IDF cosine of the categories of an item and of its ten."""
    from implicit.nearest_neighbours import BM25Recommender

    heading("Log", "Items", "`alike`", "BM25", "Change")
    for path, catalogue in CATALOGUES.items():
        log, of = log_at(folder / path), categories_of(folder / catalogue)
        labels = TfidfVectorizer(analyzer=list).fit_transform(of.get(x, []) for x in log.item_ids)
        counts, slots = np.bincount(log.items), {x: slot for slot, x in enumerate(log.item_ids)}
        hits, others = np.split(np.argsort(-counts, kind="stable"), [100])
        others = np.random.default_rng(0).choice(others[counts[others] >= 5], 500, replace=False)
        recommender, peer = taught(log), BM25Recommender(K=50)
        with warnings.catch_warnings(action="ignore"):
            pairs = sparse.csr_matrix((np.ones(len(log)), (log.users, log.items))).sign()
            peer.fit(pairs, show_progress=False)
        for name, items in ("The 100 hits", hits), ("500 others", others):
            lists = (
                [[slots[x] for x in listed(recommender.similar(log.item_ids[i]))] for i in items],
                [[x for x in peer.similar_items(i, N=11)[0] if x != i][:10] for i in items],
            )
            ours, theirs = (
                np.mean(
                    [
                        (labels[ten] @ labels[i].T).sum() / 10
                        for i, ten in zip(items, tens, strict=True)
                    ]
                )
                for tens in lists
            )
            row(name_of(path), name, f"{ours:.3f}", f"{theirs:.3f}", f"{ours / theirs - 1:+.0%}")


def main():
    parts = {part.__name__: part for part in (genres, liked, trending, crawler, similar)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("logs", type=Path)
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    flags = parser.parse_args()
    for name in flags.only:
        print(f"\n## {name}\n", flush=True)
        parts[name](flags.logs)


if __name__ == "__main__":
    main()
