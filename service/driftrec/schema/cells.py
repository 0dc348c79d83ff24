"""Cells as databases, spreadsheets and shops write them: blanks, numbers and money."""

import math
import re
from collections.abc import Sequence

from driftrec.errors import InputError

# What stands for "no value". Only these spellings do, since Nan and Null are also names.
NOBODY = frozenset(
    [
        r"NULL",
        r"null",
        r"(null)",
        r"NA",
        r"N/A",
        r"n/a",
        r"#N/A",
        r"<NA>",
        r"NaN",
        r"nan",
        r"-nan",
        r"NaT",
        r"None",
        r"\N",
        r"undefined",
    ]
) | {"(not set)", "0001-01-01T00:00:00Z", "0000-00-00", "0000-00-00 00:00:00"}

_CODES = (
    "AED ARS AUD BDT BGN BRL CAD CHF CLP CNY COP CZK DKK EGP EUR GBP HKD HUF IDR ILS INR ISK JPY "
    "KES KRW KWD MAD MXN MYR NGN NOK NZD PEN PHP PKR PLN QAR RON RUB SAR SEK SGD THB TRY TWD UAH "
    r"USD VND ZAR zł Kč kr\.? Rp Rs\.? 円 元"
)
_CURRENCY = rf"(?:[A-Z]{{0,2}}\$|[€£¥₹₩₽₺₫₪฿₴]|{_CODES.replace(' ', '|')})"
_NUMBER = re.compile(
    rf"(?P<minus>-?)(?P<before>{_CURRENCY}\s?)?(?P<sign>[-+]?)"
    rf"(?P<digits>[\d.,](?:[\d.,'\s]{{0,30}}\d)?\.?)(?P<power>[eE][-+]?\d{{1,3}})?"
    rf"(?P<after>\s?{_CURRENCY})?",
    re.ASCII,
)
_WITH_POINT = re.compile(r"(\d*|[1-9]\d{0,2}(,\d\d)*([,' ]\d{3})+)(\.\d*)?")
_SWAP_MARKS = str.maketrans(".,", ",.")
_PLAIN_SIGNS = str.maketrans("\u2212\u00a0\u202f\u2019", "-  '")


def parse_decimals(texts: Sequence[str | None], field: str) -> list[float | None]:
    """A column of numbers or of money. The whole column settles what 1,234 and 1.234 mean."""
    readings = [(None, None) if text is None else _readings(text) for text in texts]
    lead = sum((comma is None) - (point is None) for point, comma in readings)
    numbers = []
    for row, (text, (point, comma)) in enumerate(zip(texts, readings, strict=True)):
        numbers.append(comma if point is None or (lead < 0 and comma is not None) else point)
        if text is None or (point is None) != (comma is None) or point == comma is not None:
            continue
        if point is None:
            raise InputError(f"the {field} {text!r:.60} is not a number", row=row, field=field)
        if not lead and "," in text and not is_money(text):
            problem = f"could be {point:g} or {comma:g}; write it with a point and no comma"
            raise InputError(f"the {field} {text!r:.60} {problem}", row=row, field=field)
    return numbers


def is_money(text: str) -> bool:
    """Whether it is a number with a currency, such as `15.00 USD` or `€15`."""
    found = _NUMBER.fullmatch(text.translate(_PLAIN_SIGNS))
    return bool(found and (found["before"] or found["after"])) and _readings(text) != (None, None)


def _readings(text: str) -> tuple[float | None, float | None]:
    """With a decimal point, and with a decimal comma."""
    if not (found := _NUMBER.fullmatch(text.translate(_PLAIN_SIGNS).strip())):
        return None, None

    def reading(digits: str) -> float | None:
        if not _WITH_POINT.fullmatch(digits) or digits == ".":
            return None
        sign = found["minus"] or found["sign"]
        number = float(sign + re.sub("[,' ]", "", digits) + (found["power"] or ""))
        return number if math.isfinite(number) else None

    return reading(found["digits"]), reading(found["digits"].translate(_SWAP_MARKS))
