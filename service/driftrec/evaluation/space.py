"""The parameter values that a grid or a search tries."""

import math
from itertools import product
from typing import Any

from driftrec.errors import InputError
from driftrec.evaluation.extras import require
from driftrec.models import Spec, parse_spec

MAX_TRIALS = 10_000
_REACH = 5  # a range goes this many times below and above the present value


def varied(model: str, changes: dict[str, Any]) -> Spec:
    name, _, settings = model.partition(":")
    return parse_spec(f"{name}:{settings}," + ",".join(f"{k}={v}" for k, v in changes.items()))


def grid_points(model: str, axes: list[str]) -> list[dict[str, Any]]:
    """Every combination from axes such as `negatives=10,100`."""
    values: dict[str, list[Any]] = {}
    for axis in axes:
        name, _, listed = (part.strip() for part in axis.partition("="))
        texts = list(filter(str.strip, listed.split(",")))
        if not texts or name in values:
            raise InputError(f"give each --grid parameter once, as in {name}=1,2,4", field="grid")
        values[name] = [getattr(varied(model, {name: text}).params, name) for text in texts]
    if math.prod(map(len, values.values())) > MAX_TRIALS:
        raise InputError(f"the grid has more than {MAX_TRIALS:,} points", field="grid")
    return [dict(zip(values, point, strict=True)) for point in product(*values.values())]


def _open_names(model: str) -> list[str]:
    """What the model says is worth searching, less what the SPEC fixes."""
    params = parse_spec(model).params
    numbers = [name for name, value in params if type(value) in (int, float) and value > 0]
    numbers = [name for name in numbers if name != "factors"]  # each width costs a compile
    fixed = {part.partition("=")[0].strip() for part in model.partition(":")[2].split(",")}
    return [name for name in params.searched or numbers if name not in fixed]


def _distribution(model: str, name: str, span: str) -> Any:
    require("optuna", "a search")
    from optuna import distributions

    params = parse_spec(model).params
    value = dict(params).get(name, "")
    varied(model, {name: value})  # refuses a name that is unknown or fixed
    schema = params.model_json_schema()["properties"][name]
    if type(value) not in (int, float):
        return distributions.CategoricalDistribution(schema.get("enum", [False, True]))
    if span:
        low, high = (
            getattr(varied(model, {name: x}).params, name) for x in span.partition(":")[::2]
        )
    else:
        low = max(value / _REACH, schema.get("minimum", 0))
        high = min(value * _REACH, schema.get("maximum", math.inf))
    if not low < high:
        raise InputError(f"give {name} a range, as in --search {name}=LOW:HIGH", field="search")
    if type(value) is int:
        return distributions.IntDistribution(math.ceil(low), int(high), log=low > 0)
    return distributions.FloatDistribution(low, high, log=low > 0)


def search_space(model: str, ranges: list[str]) -> dict[str, Any]:
    """Optuna's distributions for entries such as `l2=0.001:0.1`, or a bare name."""
    if not (entries := ranges or _open_names(model)):
        raise InputError(f"{model} leaves nothing to tune: name a parameter with --search")
    parts = ([part.strip() for part in entry.partition("=")] for entry in entries)
    return {name: _distribution(model, name, span) for name, _, span in parts}
