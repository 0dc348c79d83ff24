import numpy as np

from driftrec.logfile import generate_catalogue, generate_log


def numbers(codes, ids):
    return np.array([int(name[1:]) for name in ids])[codes]


def share_in_first_taste(log, part):
    users, items = numbers(log.users, log.user_ids), numbers(log.items, log.item_ids)
    return np.mean((users % 12 == items % 12)[part])


def test_the_seed_decides_the_log():
    first, again, other = (generate_log(500, 40, 60, seed, typed=True) for seed in (1, 1, 2))
    assert first.events() == again.events() != other.events()


def test_ids_are_numbered_by_first_appearance_and_times_ascend():
    log = generate_log(2_000, 100, 5_000)
    for codes, ids in (log.users, log.user_ids), (log.items, log.item_ids):
        assert list(dict.fromkeys(codes.tolist())) == list(range(len(ids)))
    assert np.all(np.diff(log.times) > 0)


def test_tastes_are_planted_and_drift():
    early, late = slice(None, 5_000), slice(-5_000, None)
    steady, drifting = (generate_log(50_000, 500, 600, drift=drift) for drift in (0, 0.8))
    assert share_in_first_taste(steady, late) > 0.8
    assert share_in_first_taste(drifting, early) > 0.7 > 0.4 > share_in_first_taste(drifting, late)


def test_popularity_is_skewed_and_every_item_can_appear():
    counts = np.sort(np.bincount(generate_log(50_000, 500, 5_000, every_item=True).items))
    assert len(counts) == 5_000
    assert counts[-500:].sum() > 0.3 * counts.sum()


def test_the_catalogue_names_each_item_differently():
    catalogue = generate_catalogue(2_000)
    assert {item["item"] for item in catalogue} >= set(generate_log(5_000, 50, 2_000).item_ids)
    assert len({item["title"] for item in catalogue}) == 2_000
