"""What lists have earned, and an experiment's results."""

from msgspec import Struct


class Earnings(Struct):
    model: str
    placement: str | None
    lists: int
    clicks: int
    purchases: int
    revenue: float


class DailyEarnings(Earnings):
    day: str  # in UTC


class Report(Struct):
    totals: list[Earnings]
    days: list[DailyEarnings]
    other_purchases: int  # that no list has led to
    other_revenue: float


class Lift(Struct):
    """Relative to the control: 0.2 is a fifth more."""

    value: float | None
    low: float | None
    high: float | None


class Arm(Struct, omit_defaults=True):
    model: str
    share: float
    users: int
    click_rate: float
    conversion_rate: float
    revenue_per_user: float
    lift: dict[str, Lift] | None = None


class Results(Struct):
    name: str
    placement: str | None
    started: float
    ended: float | None
    arms: list[Arm]
    uneven_split: bool
    summary: str
