"""Experiments between named models."""

import asyncio
from collections.abc import AsyncIterator, Iterator
from functools import partial
from typing import Annotated, Any

import msgspec
from fastapi import APIRouter, HTTPException, Request
from fastapi.responses import StreamingResponse
from msgspec import Meta, Struct

from driftrec import host_clock
from driftrec.api.answers import NDJSON, Answer
from driftrec.api.openapi import content, described, options_of
from driftrec.api.parsing import parse_object, parse_query, read_body, service_of
from driftrec.engine.earnings.reports import outcomes_of, results, users_of
from driftrec.engine.facts.experiments import Experiment
from driftrec.errors import ConflictError, InputError
from driftrec.kernels.arrays import Array
from driftrec.schema.earnings import Results
from driftrec.schema.fields import MAX_MODELS, parse_model_name
from driftrec.schema.origins import parse_placement
from driftrec.schema.records import EndSplit, Split

admin = APIRouter(tags=["Experiments"])

_NAME = ("name", "home-page")
_Share = Annotated[float, Meta(ge=1e-6, le=1e6)]


class WantedSplit(Struct, forbid_unknown_fields=True):
    arms: Annotated[
        dict[str, _Share],
        Meta(
            min_length=2, max_length=MAX_MODELS, description="Each model's share; the control first"
        ),
    ]
    placement: Annotated[str | None, Meta(description="Only the lists that are shown there")] = None


class Ending(Struct):
    forget: Annotated[bool, Meta(description="Drop its results too")] = False


class Experiments(Struct):
    experiments: list[Results]


class Ended(Struct):
    offset: str


@admin.get("/experiments", **described(content(Experiments)))
async def get_experiments(request: Request) -> Answer:
    """The results of every experiment, running or ended."""
    service = service_of(request)
    found = [await service.replica.finish(results(*x)) for x in await service.report(outcomes_of)]
    return Answer(Experiments(found))


@admin.put(
    "/experiments/{name}",
    **described(
        content(Results),
        path=_NAME,
        body=content(WantedSplit, {"arms": {"default": 1, "challenger": 1}, "placement": "home"}),
        errors=(409,),
    ),
)
async def put_experiment(request: Request) -> Answer:
    """Split the users among models. A repeat is harmless."""
    service, wanted = service_of(request), parse_object(await read_body(request), WantedSplit)
    name, models = _name(request), (await service.read()).models.named
    for model in wanted.arms:
        if model not in models:
            raise InputError(
                f"no model is named {model!r:.80}; there is {', '.join(models)}", field="arms"
            )
        if not models[model].learner:
            raise ConflictError(f"the model {model} does not answer yet", field="arms")
    placement = parse_placement(wanted.placement or "", "placement") or None
    await service.write(Split(name, wanted.arms, placement, host_clock.now()))
    return await get_experiment(request)


@admin.get("/experiments/{name}", **described(content(Results), path=_NAME, errors=(404,)))
async def get_experiment(request: Request) -> Answer:
    """Each arm's rates, and its lift over the control with an interval that allows for peeking."""
    return Answer(await service_of(request).replica.finish(results(*await _judged(request))))


@admin.get(
    "/experiments/{name}/users",
    **described(
        content(str, '{"user":"u1","model":"default"}\n', NDJSON), path=_NAME, errors=(404,)
    ),
)
async def get_experiment_users(request: Request) -> StreamingResponse:
    """Each exposed user's arm and outcome, one a line."""
    return StreamingResponse(_lines(users_of(*await _judged(request))), media_type=NDJSON)


@admin.delete(
    "/experiments/{name}",
    **described(content(Ended), path=_NAME, query=options_of(Ending), errors=(429,)),
)
async def end_experiment(request: Request) -> Answer:
    """End the split, and keep the results. A repeat is harmless."""
    forgets = parse_query(request.scope["query_string"], Ending).forget
    receipt = await service_of(request).write(EndSplit(_name(request), host_clock.now(), forgets))
    return Answer(Ended(str(receipt.position)))


def _name(request: Request) -> str:
    return parse_model_name(request.path_params["name"])


async def _judged(request: Request) -> tuple[Experiment, Array]:
    name = _name(request)
    if not (found := await service_of(request).report(partial(outcomes_of, name=name))):
        raise HTTPException(404, f"no experiment is named {name}")
    return found[0]


async def _lines(chunks: Iterator[list[dict[str, Any]]]) -> AsyncIterator[bytes]:
    for rows in chunks:
        yield msgspec.json.Encoder().encode_lines(rows)
        await asyncio.sleep(0)
