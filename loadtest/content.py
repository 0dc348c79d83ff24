"""What a catalogue adds to `blend`.

python -m loadtest.content LOGS [--only accuracy new_items alike guest sentences]

LOGS is the folder that docs/quality.md describes. `alike` needs the `bench` extra.
`sentences` runs only when named. It needs onnxruntime, tokenizers 1 and huggingface_hub.
"""

import argparse
import warnings
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
from scipy import sparse
from sklearn.feature_extraction.text import TfidfVectorizer

from driftrec import Recommender
from driftrec.evaluation import ReplayOptions
from driftrec.evaluation.catalogue import with_catalogue
from driftrec.evaluation.dataset import dataset_of
from driftrec.evaluation.metrics import gains
from driftrec.evaluation.passes import run_pass
from driftrec.logfile import read_catalogue
from driftrec.logfile.catalogue import CatalogueFile
from driftrec.models import parse_spec
from loadtest.quality import CATALOGUES, FILMS, log_at, name_of
from loadtest.speed.tools import heading, row

TITLED = CATALOGUES | {
    "as-published/movietweetings/ratings.dat": "as-published/movietweetings/movies.dat"
}
catalogue_at = cache(read_catalogue)


def titles_only(file):
    return CatalogueFile(file.ids, {}, fields={"title": file.fields["title"]})


def replayed(log):
    dataset = dataset_of(log, ReplayOptions(protocol="strict"))
    done = run_pass(parse_spec("blend"), dataset)
    return gains(done.ranks[done.ranks >= 0], 100).mean(), len(dataset) / done.seconds


def accuracy(folder):
    heading(
        "Log", "NDCG@100", "With the catalogue", "Titles alone", "Shuffled", "Share of the rate"
    )
    for path, name in TITLED.items():
        log, file = log_at(folder / path), catalogue_at(folder / name)
        shuffled = replace(file, ids=np.random.default_rng(0).permutation(file.ids).tolist())
        described = with_catalogue(log, file)
        turns = np.array([[replayed(each) for each in (log, described)] for _ in range(3)])
        (plain, plain_rate), (ndcg, rate) = np.median(turns, axis=0)
        others = [replayed(with_catalogue(log, each))[0] for each in (titles_only(file), shuffled)]
        changes = (f"{each / plain - 1:+.1%}" for each in (ndcg, *others))
        row(name_of(path), f"{plain:.4f}", *changes, f"{rate / plain_rate:.0%}")


def embedded(texts, model="Xenova/all-MiniLM-L6-v2"):
    from huggingface_hub import hf_hub_download
    from onnxruntime import InferenceSession
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(hf_hub_download(model, "tokenizer.json")).compile()
    session = InferenceSession(hf_hub_download(model, "onnx/model.onnx"))
    for text in texts:
        ids = np.array([[id_ for id_ in tokenizer.encode(text or "").ids if id_]])  # 0 pads
        given = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": 0 * ids}
        vector = session.run(None, given)[0][0].mean(axis=0)
        yield (vector / np.linalg.norm(vector)).tolist()


def sentences(folder):
    """What a pretrained model's embedding of each title adds to the plain words."""
    heading("Log", "Over titles alone", "Over the whole catalogue")
    for path, name in CATALOGUES.items():
        log, file = log_at(folder / path), catalogue_at(folder / name)
        vectors, changes = {"embedding": list(embedded(file.fields["title"]))}, []
        for plain in titles_only(file), file:
            rich = replace(plain, fields=plain.fields | vectors)
            before, after = (replayed(with_catalogue(log, each))[0] for each in (plain, rich))
            changes.append(f"{after / before - 1:+.1%}")
        row(name_of(path), *changes)


def taught(log, items, rows=slice(None)):
    recommender = Recommender(rating_scale=log.rating_scale)
    recommender.put_items(items)
    users, ids = np.array(log.user_ids)[log.users[rows]], np.array(log.item_ids)[log.items[rows]]
    numbers = {name: column[rows].tolist() for name, column in log.numbers.items()}
    recommender.learn_many(users.tolist(), ids.tolist(), log.times[rows].tolist(), **numbers)
    return recommender


def agreement(labels, slots, lists):
    """The mean TF-IDF cosine of the categories of each item and of its ten."""
    return np.mean(
        [
            (labels[[slots[x] for x in ten]] @ labels[slots[item]].T).sum() / 10
            for item, ten in lists.items()
        ]
    )


def labels_of(file):
    labels = TfidfVectorizer(analyzer=list).fit_transform(
        x or [] for x in file.fields["categories"]
    )
    return labels, {item: slot for slot, item in enumerate(file.ids)}


def listed(entries):
    return [entry.item for entry in entries]


def new_items(folder):
    """200 items with five events or more are added by title alone, and their events withheld."""
    heading("Log", "`alike`", "TF-IDF", "Shown to takers", "To others", "Ratio", "With `explore`")
    for path, name in CATALOGUES.items():
        log, file = log_at(folder / path), catalogue_at(folder / name)
        known = np.flatnonzero(np.bincount(log.items) >= 5)
        codes = np.random.default_rng(0).choice(known, 200, replace=False)
        new, is_withheld = [log.item_ids[code] for code in codes], np.isin(log.items, codes)
        items = {item["item"]: item for item in file.items}
        added = [{"item": x, "title": items.pop(x).get("title")} for x in new]
        recommender = taught(log, items.values(), ~is_withheld)
        recommender.put_items(added)

        labels, slots = labels_of(file)
        words = TfidfVectorizer().fit_transform(title or "" for title in file.fields["title"])
        nearest = {x: np.argsort(-(words @ words[slots[x]].T).toarray().ravel())[:11] for x in new}
        theirs = {x: [file.ids[n] for n in nearest[x] if n != slots[x]][:10] for x in new}
        ours = {x: listed(recommender.similar(x)) for x in new}
        takers = np.zeros((len(log.user_ids), len(log.item_ids)), np.bool_)
        takers[log.users[is_withheld], log.items[is_withheld]] = True
        takers, shares = takers[:, codes], []
        for options in {"n": 100}, {"n": 10, "explore": 0.2}:
            lists = (set(listed(recommender.recommend(user, **options))) for user in log.user_ids)
            shown = np.array([[item in own for item in new] for own in lists])
            shares.append((shown[takers].mean(), shown[~takers].mean()))
        agreements = (f"{agreement(labels, slots, each):.3f}" for each in (ours, theirs))
        ratios = (f"{taken / max(other, 1e-9):.1f}x" for taken, other in shares)
        row(name_of(path), *agreements, *(f"{share:.3%}" for share in shares[0]), *ratios)


def alike(folder):
    """The model gets the catalogue without its categories, by which the lists are judged."""
    from implicit.nearest_neighbours import BM25Recommender

    heading("Log", "Items", "`alike`", "BM25", "Change")
    for path, name in CATALOGUES.items():
        log, file = log_at(folder / path), catalogue_at(folder / name)
        recommender = taught(log, (item | {"categories": None} for item in file.items))
        counts, peer = np.bincount(log.items), BM25Recommender(K=50)
        hits, others = np.split(np.argsort(-counts, kind="stable"), [100])
        others = np.random.default_rng(0).choice(others[counts[others] >= 5], 500, replace=False)
        with warnings.catch_warnings(action="ignore"):
            pairs = sparse.csr_matrix((np.ones(len(log)), (log.users, log.items))).sign()
            peer.fit(pairs, show_progress=False)
        ids, judge = log.item_ids, labels_of(file)
        for group, codes in ("The 100 hits", hits), ("500 others", others):
            ours = agreement(*judge, {ids[n]: listed(recommender.similar(ids[n])) for n in codes})
            tens = {
                ids[n]: [ids[x] for x in peer.similar_items(n, N=11)[0] if x != n][:10]
                for n in codes
            }
            theirs = agreement(*judge, tens)
            row(name_of(path), group, f"{ours:.3f}", f"{theirs:.3f}", f"{ours / theirs - 1:+.0%}")


def guest(folder):
    file = catalogue_at(folder / CATALOGUES[FILMS])
    recommender, items = (
        taught(log_at(folder / FILMS), file.items),
        {x["title"]: x for x in file.items},
    )
    picks = [items[title]["item"] for title in ("Frozen (2013)", "Zootopia (2016)", "Moana (2016)")]
    heading("For Frozen, Zootopia and Moana", "Genres", "Reason")
    for entry in recommender.recommend(history=picks, explain=True):
        row(entry.title, ", ".join(items[entry.title]["categories"]), entry.reason)


def main():
    parts = {part.__name__: part for part in (accuracy, new_items, alike, guest, sentences)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("logs", type=Path)
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts)[:-1])
    flags = parser.parse_args()
    for name in flags.only:
        print(f"\n## {name}\n", flush=True)
        parts[name](flags.logs)


if __name__ == "__main__":
    main()
