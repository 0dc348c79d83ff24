"""The facts as a model reads them, under the settings that give its events their weights."""

from collections.abc import Mapping

import numpy as np
from msgspec import Struct

from driftrec.engine.facts.catalogue import Catalogue
from driftrec.engine.facts.facts import Facts
from driftrec.engine.loops.weights import Inputs
from driftrec.kernels.arrays import Array
from driftrec.schema.event_types import KINDS, meanings
from driftrec.schema.ratings import FIVE_STARS, Scale

_NUMBERS = {name: number for number, name in enumerate([None, *KINDS])}


class Weighting(Struct, frozen=True):
    weights: dict[str, float] = {}
    rating_scale: Scale = FIVE_STARS


def inputs_from(
    columns: Mapping[str, Array], type_names: list[str], weighting: Weighting, catalogue: Catalogue
) -> Inputs:
    types, (low, high) = meanings(type_names, weighting.weights), weighting.rating_scale
    kinds = [(_NUMBERS[kind], _NUMBERS[kind and KINDS[kind].takes_back]) for kind, *_ in types]
    return Inputs(
        **{name: columns[name] for name in Inputs._fields if name in columns},
        weights=np.array([meaning.weight for meaning in types], np.float64),
        kinds=np.array(kinds, np.int8).reshape(-1, 2),
        rating_scale=(float(low), float(high)),
        expiry=catalogue.expiry,
        published=catalogue.published.arrays["values"],
        catalogued=catalogue.catalogued,
        least_takers=catalogue.least_takers,
    )


def inputs_of(facts: Facts, weighting: Weighting) -> Inputs:
    return inputs_from(facts.events.columns, facts.types.names, weighting, facts.catalogue)
