"""What is remembered of parked users, as a snapshot's arrays."""

from msgspec import Struct

from driftrec.engine.facts.parking import Census, Parking, Sieve, by_bucket
from driftrec.engine.snapshot import as_lines, from_lines
from driftrec.kernels.arrays import Array


class _Counts(Struct):
    round: int
    is_writing: bool
    users: int
    events: int
    sweeps_due: int
    sweeps_done: int


def save_parking(parking: Parking) -> dict[str, Array]:
    return {
        "counts": as_lines([_Counts(*(getattr(parking, x) for x in _Counts.__struct_fields__))]),
        "leaving": as_lines(parking.leaving.items()),
        "returned": as_lines(parking.returned),
        "rounds": parking.rounds.copy(),
        "earnings": as_lines(parking.earnings.items()),
        **_save_sieve(parking.sieve.copy()),
    }


def load_parking(arrays: dict[str, Array]) -> Parking:
    parking, [counts] = Parking(), from_lines(arrays["counts"], _Counts)
    for name in _Counts.__struct_fields__:
        setattr(parking, name, getattr(counts, name))
    parking.leaving = dict(from_lines(arrays["leaving"], tuple[str, bytes]))
    parking.returned = dict.fromkeys(from_lines(arrays["returned"], str))
    parking.earnings = dict(from_lines(arrays["earnings"], tuple[tuple[int, int], list[float]]))
    parking.rounds, parking.sieve = arrays["rounds"], _load_sieve(arrays)
    return parking


def save_census(census: Census) -> dict[str, Array]:
    overrides = (pair for values in census.overrides.values() for pair in values.items())
    own = {"round": as_lines([census.round]), "overrides": as_lines(overrides)}
    return own | _save_sieve(census.sieve)


def load_census(arrays: dict[str, Array], parking: Parking) -> Census:
    [round_] = from_lines(arrays["round"], int)
    overrides = from_lines(arrays["overrides"], tuple[str, bytes])
    parking.censuses.add(census := Census(round_, _load_sieve(arrays), by_bucket(overrides)))
    return census


def _save_sieve(sieve: Sieve) -> dict[str, Array]:
    horizons = as_lines([sieve.expired, sieve.idle])
    return {"erased_in": sieve.erased_in, "heirs": sieve.heirs, "horizons": horizons}


def _load_sieve(arrays: dict[str, Array]) -> Sieve:
    expired, idle = from_lines(arrays["horizons"], tuple[float, int])
    return Sieve(arrays["erased_in"], arrays["heirs"], expired, idle)
