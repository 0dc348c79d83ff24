"""Several lists at once, such as the carousels of a page."""

from typing import TYPE_CHECKING

from msgspec import structs

from driftrec.errors import DriftrecError
from driftrec.kernels.arrays import Steps
from driftrec.schema.lists import Listing, ListRequest

if TYPE_CHECKING:
    from driftrec.engine.engine import Engine


def make_lists(
    engine: "Engine", requests: list[ListRequest], distinct: bool
) -> Steps[list[Listing]]:
    """With `distinct`, an item stays in the first list that has it."""
    lists: list[Listing] = []
    listed: list[str] = []
    for row, request in enumerate(requests):
        try:
            lists.append(
                engine.recommend(structs.replace(request, exclude=[*request.exclude, *listed]))
            )
        except DriftrecError as error:
            error.row = row
            raise
        listed += [entry.item for entry in lists[-1].items] if distinct else ()
        yield
    return lists
