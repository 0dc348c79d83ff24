import pytest

from driftrec.errors import InputError
from driftrec.logfile import read_log
from driftrec.schema.ratings import converted


def read(saved, ratings, **options):
    rows = "".join(f"u{row},i{row},{rating}\n" for row, rating in enumerate(ratings))
    return read_log(saved(f"user,item,rating\n{rows}"), **options)


@pytest.mark.parametrize(
    ("ratings", "said"),
    [
        ([0.5, 2, 2.5, 5], "from 1 to 5. Those up to 2 are dislikes: 2"),
        ([4, 4, 3], "from 1 to 5. None is a dislike"),
        ([1, 3, 4, 7, 10], "from 1 to 10. Those up to 3 are dislikes: 2"),
        (
            [0] * 20 + [2, 8, 9],
            'from 1 to 10, and 0 means "not rated". Those up to 2 are dislikes: 1',
        ),
        ([0, 0, 0, 5, 4], 'from 1 to 5, and 0 means "not rated". None'),
        ([0, 1, 8, 8, 10], "from 0 to 10. Those up to 1 are dislikes: 2"),
        ([1, -1, 1], "from -1 to 1. Those up to -1 are dislikes: 1"),
        ([1, 0, 1], "from 0 to 1. Those up to 0 are dislikes: 1"),
        ([20, 80, 95], "from 1 to 100"),
    ],
)
def test_the_scale_is_found_and_said(saved, ratings, said):
    assert said in read(saved, ratings).ratings


@pytest.mark.parametrize("counts", [[1, 1, 1], [1, 2, 4000], [1] * 80 + [2] * 10 + [9]])
def test_counts_under_the_name_of_ratings_make_no_dislikes(saved, counts):
    file = read(saved, counts)
    assert file.log.numbers["values"].tolist() == counts
    assert "ratings" not in file.log.numbers
    assert "--rating-scale" in file.ratings


def test_a_given_scale_beats_the_guess(saved):
    assert read(saved, [1, 1], rating_scale="1,10").log.rating_scale == (1, 10)
    assert list(read(saved, [1, 5], rating_scale="none").log.numbers) == ["values"]
    for scale in "10", "5,1", "a,b", "nan,1":
        with pytest.raises(InputError, match="the lowest and the highest"):
            read(saved, [1, 5], rating_scale=scale)


def test_ratings_keep_their_place_on_another_scale():
    assert converted([1, 5.5, 10, 0, None, 11], (1, 10), (1, 5)) == [1, 3, 5, None, None, 5]
    assert converted([-1, 0, 1], (-1, 1), (1, 5)) == [1, 3, 5]
