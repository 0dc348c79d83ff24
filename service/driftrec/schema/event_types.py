"""What each type of event means: its weight, the names that trackers use, and what it undoes."""

import re
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Any, NamedTuple

MAX_WEIGHT = 100.0


class Kind(NamedTuple):
    weight: float
    names: str = ""  # its other names, without their spaces and punctuation
    takes_back: str | None = None


KINDS = {
    "view": Kind(
        1,
        "viewed views viewitem itemview itemviewed viewproduct productview productviewed "
        "viewedproduct viewcontent contentviewed detail detailview detailpageview productdetail "
        "pageview pageviewed page pv ipv screenview screen visit open read readarticle",
    ),
    "click": Kind(
        1,
        "clicked clicks tap select selectitem selectcontent selectpromotion productclick "
        "productclicked promotionclicked clickout",
    ),
    "play": Kind(
        1,
        "played plays listen listened watch watched stream scrobble videostart videoprogress "
        "videoplaybackstarted videocontentstarted mediaplay download filedownload install",
    ),
    "rate": Kind(1, "rated rating review reviewed productreviewed"),
    "like": Kind(
        2,
        "liked likes thumbsup thumbup upvote love loved heart star starred favorite favourite "
        "fav favorited favourited bookmark bookmarked save saved collect follow wishlist "
        "addtowishlist addedtowishlist productaddedtowishlist addtoplaylist addtowatchlist share "
        "shared productshared comment commented commentcreated videocomplete "
        "videoplaybackcompleted videocontentcompleted",
    ),
    "cart": Kind(
        2,
        "carts addtocart addedtocart addcart cartadd cartaddition addtobasket addtobag basket "
        "productadded productaddedtocart wishlistproductaddedtocart checkout begincheckout "
        "checkoutstarted startedcheckout initiatecheckout addshippinginfo addpaymentinfo "
        "paymentinfoentered paymentinfosubmitted",
    ),
    "purchase": Kind(
        3,
        "purchased purchases buy bought order orders ordered ordercompleted completedorder "
        "placedorder orderplaced orderedproduct productpurchased checkoutcompleted transaction "
        "ecommercepurchase inapppurchase sale paid conversion booking booked rent borrow loan",
    ),
    "impression": Kind(
        0,
        "impressions shown exposure inview productimpression viewitemlist productlistviewed "
        "productlistfiltered collectionviewed viewpromotion promotionviewed viewsearchresults "
        "search productssearched searchsubmitted viewcart cartviewed scroll sessionstart "
        "firstvisit userengagement",
    ),
    "skip": Kind(0, "skipped skips skiptrack trackskipped pause paused videoplaybackpaused"),
    "unlike": Kind(
        0,
        "unliked unfavorite unfavourite unstar unsave unfollow unbookmark removefromwishlist "
        "productremovedfromwishlist removefromplaylist removefromwatchlist",
        takes_back="like",
    ),
    "remove_from_cart": Kind(
        0,
        "removedfromcart removecart cartremove cartremoval removefrombasket removefrombag "
        "productremoved productremovedfromcart",
        takes_back="cart",
    ),
    "refund": Kind(
        0,
        "refunded refunds return returned returns productreturned orderreturned orderrefunded "
        "refundedorder cancel cancelled canceled cancellation ordercancelled ordercanceled "
        "cancelledorder chargeback",
        takes_back="purchase",
    ),
    "dislike": Kind(
        -1,
        "disliked dislikes thumbsdown thumbdown downvote hate hated notinterested hide dismiss "
        "dismissed block ban",
    ),
}
DEFAULT_WEIGHTS = {name: float(kind.weight) for name, kind in KINDS.items()}


@lru_cache(4096)
def _letters(name: str) -> str:
    return re.sub(r"[\W_]", "", name) or name


_KIND_OF = {
    other: name for name, kind in KINDS.items() for other in (_letters(name), *kind.names.split())
}


class Meaning(NamedTuple):
    kind: str | None  # the name in KINDS that it stands for
    weight: float
    is_known: bool


def meanings(names: list[str], weights: Mapping[str, float]) -> list[Meaning]:
    """For types in lower case. A weight that is given to a name beats that of its kind."""
    given = {_letters(name): weight for name, weight in weights.items()}
    found = []
    for name in names:
        kind, weight = _KIND_OF.get(_letters(name)), weights.get(name, given.get(_letters(name)))
        if weight is None and kind:
            weight = weights.get(kind, DEFAULT_WEIGHTS[kind])
        found.append(
            Meaning(kind, 1.0 if weight is None else weight, weight is not None or not name)
        )
    return found


def is_paid(name: str) -> bool:
    """Whether events of this type move money."""
    return _KIND_OF.get(_letters(name.lower())) in ("purchase", "refund")


def are_among(names: list[str], wanted: Iterable[str]) -> list[bool]:
    """For each type, whether it is wanted by its own name or by its kind's."""
    letters = set(map(_letters, wanted))
    return [
        _letters(name) in letters or _letters(_KIND_OF.get(_letters(name), name)) in letters
        for name in names
    ]


def describe_types(names: list[str], weights: Mapping[str, float]) -> dict[str, dict[str, Any]]:
    return {
        name: {"weight": meaning.weight, "kind": meaning.kind, "known": meaning.is_known}
        for name, meaning in zip(names, meanings(names, weights), strict=True)
    }
