from collections import Counter

import pytest

from driftrec.schema.event_types import DEFAULT_WEIGHTS, KINDS, are_among, meanings


@pytest.mark.parametrize(
    ("kind", "names"),
    [
        ("dislike", ["thumbs_down", "thumbs-down", "not interested"]),
        ("skip", ["skip", "track skipped"]),
        ("refund", ["return", "order refunded", "refund"]),
        ("remove_from_cart", ["product removed", "product_removed_from_cart", "removefromcart"]),
        ("impression", ["view_item_list", "product list viewed"]),
        ("cart", ["addtocart", "add_to_cart", "product added", "product_added_to_cart"]),
        ("purchase", ["transaction", "order completed", "checkout_completed"]),
    ],
)
def test_the_usual_names_are_known_in_any_punctuation(kind, names):
    assert set(meanings(names, DEFAULT_WEIGHTS)) == {(kind, DEFAULT_WEIGHTS[kind], True)}


def test_no_name_has_two_kinds():
    names = Counter(x for name, kind in KINDS.items() for x in (name, *kind.names.split()))
    assert names.most_common(1)[0][1] == 1


def test_a_weight_for_a_kind_reaches_its_names_unless_they_have_their_own():
    found = meanings(
        ["transaction", "order completed", "wink", "nudge", ""],
        {"purchase": 9.0, "order_completed": 7.0, "wink": 0.5},
    )
    assert [meaning[1:] for meaning in found] == [
        (9, True),
        (7, True),
        (0.5, True),
        (1, False),
        (1, True),
    ]


def test_a_kind_stands_for_its_names_in_a_choice_of_types():
    assert are_among(["transaction", "view", "wink"], ["purchase", "wink"]) == [True, False, True]
