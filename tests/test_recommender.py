import pickle
import zipfile

import numpy as np
import pytest

from driftrec import InputError, Recommender, StoredDataError
from driftrec.logfile import generate_log

LOG = generate_log(3000, users=60, items=200)
USERS, ITEMS = np.array(LOG.user_ids)[LOG.users], np.array(LOG.item_ids)[LOG.items]


def taught(model, rows=slice(None)):
    recommender = Recommender(model)
    recommender.learn_many(USERS[rows], ITEMS[rows], LOG.times[rows])
    return recommender


def all_lists(recommender):
    return [recommender.recommend(user, 20) for user in [*LOG.user_ids, "stranger"]]


def test_it_checks_its_input():
    recommender = Recommender("trending", weights={"Share": 5})
    recommender.learn_many([1, 2], ["x", "x"])
    recommender.learn(3, 7, type="share")
    assert [entry.item for entry in recommender.recommend()] == ["7", "x"]
    assert [entry.item for entry in recommender.recommend(exclude=iter([7]))] == ["x"]
    for call, cause in [
        (lambda: recommender.learn_many([1, 2], ["x"]), "one length"),
        (lambda: recommender.learn(1, "x", value="five"), "value must be a number"),
        (lambda: recommender.learn(1, "x", colour="red"), "events have no colour"),
        (lambda: recommender.recommend(colour="red"), "unknown option 'colour'"),
        (recommender.item_vectors, "trending has no vectors"),
        (lambda: Recommender("ials"), "batches"),
    ]:
        with pytest.raises(InputError, match=cause):
            call()


def test_it_learns_ratings():
    recommender = Recommender("omf")
    recommender.learn_many("aabbcc", "xyxyxy", values=[1, 5, 1, 5, None, float("nan")])
    recommender.learn("d", "z", value=3)
    assert [entry.item for entry in recommender.recommend("d")] == ["y", "x"]


def test_a_table_that_is_sorted_by_user_is_learned_in_time_order():
    def scores(recommender):
        return [entry.score for entries in all_lists(recommender) for entry in entries]

    assert scores(taught("mf", np.argsort(LOG.users, kind="stable"))) == scores(taught("mf"))


def test_a_saved_one_goes_on_as_the_original_does(tmp_path):
    original = taught("blend", slice(2000))
    original.save(tmp_path / "model")
    loaded = Recommender.load(tmp_path / "model")
    for recommender in original, loaded:
        recommender.learn_many(USERS[2000:], ITEMS[2000:], LOG.times[2000:])
    assert all_lists(loaded) == all_lists(original)
    assert [path.name for path in tmp_path.iterdir()] == ["model"]


def test_a_damaged_or_pickled_file_is_refused(tmp_path):
    path = tmp_path / "model"
    taught("mf").save(path)
    whole = path.read_bytes()
    assert all(name.endswith(".npy") for name in zipfile.ZipFile(path).namelist())
    flipped = bytes(byte ^ (place % 5000 == 4999) for place, byte in enumerate(whole))
    np.savez(tmp_path / "objects.npz", meta=np.array([{}], object))
    objects = (tmp_path / "objects.npz").read_bytes()
    for content in b"", whole[:-100], flipped, pickle.dumps({}), objects:
        path.write_bytes(content)
        with pytest.raises(StoredDataError, match="not a whole saved Recommender"):
            Recommender.load(path)


@pytest.mark.parametrize("model", ["mf", "amf"])
def test_the_product_of_the_vectors_is_the_score(model):
    recommender = taught(model)
    (users, by_user), (items, by_item) = recommender.user_vectors(), recommender.item_vectors()
    assert (users, items, by_item.shape) == (LOG.user_ids, LOG.item_ids, (len(items), 10))
    for entry in recommender.recommend(users[3]):
        assert entry.score == pytest.approx(by_user[3] @ by_item[items.index(entry.item)], abs=1e-5)
    some = recommender.user_vectors([users[3], "stranger"]).vectors
    np.testing.assert_array_equal(some, [by_user[3], np.zeros(10)])
