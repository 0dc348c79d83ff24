"""What people and their tools call each field of an event or an item, in files and over HTTP.

Names are patterns over `spelling`, best first: a later one counts only where no field fits an
earlier one, so `user_id` beats `email`.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import lru_cache

from driftrec.schema.events import COLUMNS
from driftrec.schema.paths import Path

Names = Mapping[str, tuple[str, ...]]


@dataclass(frozen=True, eq=False)
class Layout:
    """One product's export. Each of a role's names here fills in the blanks of those before."""

    name: str
    signs: tuple[str, ...]  # it has a field of each of these names
    names: Names  # of the roles that the usual names would get wrong; no names means none
    types: Mapping[str, str] = field(default_factory=dict)  # in place of its own words
    is_stream: bool = False  # many of its events are about no item


@dataclass(frozen=True, eq=False)
class Vocabulary:
    names: Names
    guesses: Names  # a last resort, where the layout is not known
    layouts: tuple[Layout, ...]
    required: tuple[str, ...]
    gathered: tuple[str, ...] = ()  # roles that take every field that fits


_PERSON = "user|customer|visitor|person|member|shopper|buyer|listener|reader|viewer|reviewer"
_THING = "item|product|movie|film|song|track|article|content|book|video|news|story|game|recipe"
_ID = "(id|idx|no|number|code|key|uuid)"
_ACT = (
    "event|interaction|action|order|purchase|invoice|transaction|click|review|rating|visit|sale"
    "|feedback|create|creation"
)
_ACTED = "created|occurred|played|listened|watched|viewed|clicked|rated|ordered|purchased|added"
_WHEN = "(at|on|ts|dt|date|time|datetime|timestamp)"
_ITEM_IDS = rf"({_THING}){_ID}?|id({_THING})|iid"
_CODES = rf"({_THING}|lineitem)?sku(id)?|stockcode|asin|isbn"

# A time is also found by its content. These say which names make that likely, and which unlikely.
TIME_HINT = ".*(date|time|day|when).*|.*(at|on|ts|dt)"
TIME_OF_DAY = rf"({_ACT}|{_ACTED}|start|local)?(time|timeofday|clock|hour)|column\d+"
OTHER_TIMES = (
    r".*(birth|dob|releas|publi|expir|deliver|shipp|regist|signup|join|since|first|last|due).*"
    rf"|({_PERSON}|{_THING}|account).*|"
)
OTHER_NUMBERS = rf".*({_ID}|phone|mobile|ean|gtin|upc|isbn|hash|count|bytes|size)"

EVENTS = Vocabulary(
    names={column.field: (column.field,) for column in COLUMNS.values() if column.held_as}
    | {
        "item": (
            _ITEM_IDS,
            _CODES,
            rf"(artist|album|business|anime|post|page|listing|venue|app|object){_ID}?|parentasin",
        ),
        "user": (
            rf"({_PERSON}){_ID}?|id({_PERSON})|uid|(client|cust|account|household){_ID}",
            rf"({_PERSON})name|client|household|(profile|player|distinct)id",
            rf"({_PERSON})?email",
        ),
        "guest": (
            "guest",
            "(guest|anonymous|anon|userpseudo)id",
            "cookieid",
            "deviceid",
            rf"(user)?session{_ID}?",
        ),
        "time": (
            rf"(unix|epoch)?(ts|time|timestamp|date|datetime)(ms|utc)?|({_ACT}|{_ACTED}){_WHEN}",
            rf"epoch|when|created|tdat|unixreviewtime|date({_ACTED})|originaltimestamp",
            "sentat",
            "receivedat",
            ".*(timestamp|datetime).*",
        ),
        "type": (
            "(event|interaction|action|activity|behaviou?r|feedback)type",
            "type|event|eventname|interaction|action|activity|behaviou?r",
        ),
        "id": ("eventid", "messageid", "insertid", "eventuuid", "id"),
        "recommendation": ("recommendation(id)?",),
        "value": ("value", "eventvalue"),
        "rating": (rf"({_THING}|user|star)?rating", "ratings|stars|overall"),
        "amount": ("amount", "(item)?revenue", "line(item)?(total|amount)", "sales(value|amount)"),
        "price": ("price", "(unit|item|lineitem)price"),
        "quantity": ("quantity", "qty", "(item|lineitem)quantity"),
    },
    guesses={"item": (rf"({_THING})(name|title)|title|url",), "rating": ("score|vote",)},
    layouts=(
        Layout(
            "GA4's export",
            signs=("eventname", "userpseudoid"),
            names={"item": ("itemid",), "time": ("eventtimestamp",), "type": ("eventname",)},
            is_stream=True,
        ),
        Layout(
            "Segment's or RudderStack's events",
            signs=("anonymousid|userid", "event|type", "messageid|originaltimestamp|context.+"),
            names={
                "item": ("productid", "sku"),
                "time": ("timestamp", "originaltimestamp", "sentat", "receivedat"),
                "type": ("event", "type"),
            },
            is_stream=True,
        ),
        Layout(
            "Shopify's orders",
            signs=("financialstatus", "lineitem.+"),
            names={
                "user": ("email",),
                "guest": (),  # its `Device ID` is the shop's own till
                "item": ("lineitemsku|sku", "lineitemname"),
                "time": ("createdat",),
                "type": ("financialstatus",),
                "order": ("name",),  # only an order's first row is complete
            },
            types=dict.fromkeys(
                ["paid", "partially_paid", "partially_refunded", "authorized", "pending"],
                "purchase",
            )
            | dict.fromkeys(["refunded", "voided", "expired"], "refund"),
        ),
    ),
    required=("user", "item"),
)

# The names of columns that can take an item out of the lists, and the cells that do.
_NO = r"false|no|n|f|-1|0(\.0)?"
HIDING = {
    "(is)?(hidden|deleted|discontinued|draft|archived|outofstock|soldout)": r"true|yes|y|t|1(\.0)?",
    "(is)?(published(ononlinestore)?|active|visible|enabled|available|instock)": _NO,
    "(post|product)?status": "draft|archived|private|pending|inactive|disabled|unlisted|trash"
    "|unpublished|deleted|hidden|discontinued",
    "(catalog)?visibility(incatalog)?": "hidden|search|private|not visible individually",
    "availability|stockstatus": ".*(out.?of.?stock|sold.?out|discontinued)",
}
# The names of columns that let a shop sell with no stock, and the cells that do.
SELLING_ANYWAY = {
    "backordersallowed": "1|notify",
    "variantinventorypolicy|continuesellingwhenoutofstock": "continue|true",
    "(variant)?inventorytracker": "",
}
STOCK_COUNTS = "stock(quantity|qty|level)?|inventory|(variant)?inventory(qty|quantity)"

ITEMS = Vocabulary(
    names={
        "item": (
            rf"({_THING}){_ID}|item|iid",
            "(url)?handle",
            _CODES,
            "id",
            _ITEM_IDS,
        ),
        "parent": (rf"itemgroupid|parent({_THING})?(id|sku)",),
        "variants": ("variants?(sku|id)?",),
        "title": (rf"({_THING})?title", rf"({_THING})?name|headline", "description"),
        "description": (
            rf"({_THING})?description",
            "body(html)?",
            "summary|abstract|overview|plot|synopsis",
            "text|content",
        ),
        "categories": (
            rf"({_THING})?(category(l\d)?|categories|genres?)",
            "tags|section|department",
        ),
        "hidden": ("|".join([*HIDING, STOCK_COUNTS]),),
        "expires": ("expires(at)?|expiry(date)?|expirationdate",),
        "published": ("(published|publish|publication|pub)(at|on|date|time)?|datepublished",),
        "embedding": ("embedding|vector",),
    },
    guesses={},
    layouts=(
        Layout(
            "Shopify's products",
            signs=("(url)?handle", "vendor|variant.+|option1name"),
            names={
                "item": ("(url)?handle",),
                "variants": ("(variant)?sku", "variantid", "id"),
                "categories": ("productcategory", "(product)?type", "tags"),
                "price": ("(variant)?price",),
                "brand": ("vendor",),
                "image": ("imagesrc|productimageurl",),
                "": ("costperitem",),  # not for a shop's pages
            },
        ),
        Layout(
            "WooCommerce's products",
            signs=("visibilityincatalog|regularprice", "sku", "name"),
            names={
                "item": ("sku", "id"),
                "parent": ("parent",),
                "variants": ("id",),
                "description": ("description", "shortdescription"),
                "price": ("saleprice", "regularprice"),
                "brand": ("brands",),
                "image": ("images",),
            },
        ),
        Layout(
            "Google Merchant's feed",
            signs=("id", "imagelink|googleproductcategory|itemgroupid"),
            names={
                "item": ("id",),
                "categories": ("producttype", "googleproductcategory"),
                "image": ("imagelink",),
                "url": ("link",),
            },
        ),
        Layout(
            "Amazon Personalize's items",
            signs=("itemid", "creationtimestamp"),
            names={"published": ("creationtimestamp",)},
        ),
        Layout(
            "Gorse's items",
            signs=("itemid", "ishidden", "labels.*|comment"),
            names={"published": ("timestamp",), "description": ("comment", "description")},
        ),
    ),
    required=("item",),
    gathered=("variants", "categories", "hidden"),
)

_THINGS = re.compile(rf"(?:line|order|cart|basket)?(?:{_THING}|sku)(?:id)?(?=s$|$)")
_WRAPPERS = re.compile("(event)?(properties|params|data)|payload|attributes|metadata|ecommerce")
_OF_A_THING = re.compile(rf"{_ITEM_IDS}|{_CODES}|(item|unit)?(price|quantity|revenue)|amount")
_BARE = ("id", "type", "name", "title", "url")  # these say nothing without their holder's name


def simplify(name: str) -> str:
    """`User ID`, `userId`, `user_id:token` and `user id (text)` are all `userid`."""
    return re.sub(r"^g:|:\w+$|[(\[].*[)\]]$|[\W_]", "", name.strip().casefold())


@lru_cache(4096)
def spelling(path: Path) -> str:
    """The name that a nested field would have in a flat table.

    `user.id` is `userid`, `items[].id` is `itemid`, and `events[].properties.sku` is `sku`.
    """
    keys = [(simplify(key), path[n + 1 : n + 2] == (None,)) for n, key in enumerate(path) if key]
    if not keys:
        return ""
    (*holders, (name, is_list)) = keys
    if is_list and (thing := _THINGS.match(name)):
        name = thing[0]
    for holder, is_list in reversed(holders):
        if thing := _THINGS.match(holder):
            if name in _BARE or not (is_list or _OF_A_THING.fullmatch(name)):
                name = thing[0] + name
        elif not is_list and (name in _BARE or not _WRAPPERS.fullmatch(holder)):
            name = holder + name
    return name
