"""Running the service: health, figures and snapshots."""

import time

from fastapi import APIRouter, Request, Response
from msgspec import Struct, defstruct, structs
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4

from driftrec.api.answers import Answer
from driftrec.api.openapi import content, described
from driftrec.api.parsing import service_of
from driftrec.api.routes.models import SettingsInForce
from driftrec.api.shapes import Figures

public = APIRouter(tags=["Operations"])
admin = APIRouter(tags=["Operations"])

_LEASE_PATIENCE_SECONDS = 120


class Health(Struct):
    status: str


class Saved(Struct):
    offset: str
    bytes: int
    seconds: float


Stats = defstruct(
    "Stats", [(x.name, x.type) for part in (Figures, SettingsInForce) for x in structs.fields(part)]
)


@public.head("/health/live", include_in_schema=False)
@public.get("/health/live", **described(content(Health, {"status": "live"}), keyed=False))
async def live() -> Answer:
    """Whether the process answers."""
    return Answer(Health("live"))


@public.head("/health/ready", include_in_schema=False)
@public.get("/health/ready", **described(content(Health, {"status": "ready"}), keyed=False))
async def ready(request: Request) -> Answer:
    """Whether it has restored its state, caught up with the log and compiled its kernels."""
    service_of(request).check_ready()
    return Answer(Health("ready"))


@admin.get("/stats", **described(content(Stats)))
async def stats(request: Request) -> Answer:
    """Totals, live accuracy, recent traffic, and the state of the log and the snapshots."""
    return Answer(await service_of(request).stats())


@admin.get("/metrics", **described(content(str, "driftrec_events 1200.0\n", "text/plain")))
async def metrics(request: Request) -> Response:
    """The same, and counts of requests, for Prometheus."""
    service = service_of(request)
    text = service.monitor.prometheus_text(await service.stats())
    return Response(text, media_type=CONTENT_TYPE_PLAIN_0_0_4)


@admin.post(
    "/snapshot",
    **described(content(Saved, {"offset": "42-1767348000000000", "bytes": 81920, "seconds": 0.02})),
)
async def snapshot(request: Request) -> Answer:
    """Take a snapshot now, and answer once it is complete."""
    service, started = service_of(request), time.monotonic()
    service.check_ready()
    manifest = await service.snapshots.save(_LEASE_PATIENCE_SECONDS)
    return Answer(Saved(str(manifest.position), manifest.size, time.monotonic() - started))
