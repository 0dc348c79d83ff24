"""The ASGI application: FastAPI, behind a gate that takes a short cut for the apps' own calls."""

from collections.abc import Awaitable, Callable
from functools import cache
from pathlib import Path
from time import perf_counter
from typing import Any

from fastapi import Depends, FastAPI, Request, Response
from fastapi.openapi.docs import get_swagger_ui_html
from fastapi.responses import FileResponse, PlainTextResponse
from fastapi.routing import APIRoute
from fastapi.staticfiles import StaticFiles
from fastapi_offline import FastAPIOffline
from starlette.exceptions import HTTPException
from starlette.middleware.cors import CORSMiddleware
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from driftrec import __version__
from driftrec.api.access import ADMIN, API, NONE, TOKEN, Access, require, requiring
from driftrec.api.answers import Answer, refusal
from driftrec.api.openapi import SCHEMAS
from driftrec.api.report import blank_report
from driftrec.api.routes import (
    catalogue,
    events,
    experiments,
    facts,
    lists,
    models,
    operations,
    replay,
    tokens,
)
from driftrec.api.tokens import Tokens
from driftrec.errors import DriftrecError
from driftrec.runtime.service import Service

_DASHBOARD = Path(__file__).parent / "dashboard"
_ROUTERS = {
    TOKEN: (events.browser, lists.browser),
    API: (events.api, facts.api, models.api, tokens.api),
    ADMIN: (
        lists.admin,
        experiments.admin,
        catalogue.admin,
        facts.admin,
        models.admin,
        replay.admin,
        operations.admin,
    ),
    NONE: (operations.public,),
}
_NEEDS = {
    TOKEN: "Needs the api key, the admin key or a token.",
    API: "Needs the api key or the admin key.",
    ADMIN: "Needs the admin key.",
    NONE: "Needs no key.",
}


class Gate:
    """Admits and counts every request.

    It calls the api key's routes directly, since FastAPI's routing and injection would cost more
    than their work. So those routes take the request and nothing else.
    """

    def __init__(self, service: Service) -> None:
        self._service = service
        secrets = [secret.get_secret_value() for secret in service.settings.token_secret]
        self._tokens = Tokens(secrets, service.token_secret)
        self._access = Access(service.settings, self._tokens)
        self._app = create_app()
        self._direct: dict[
            tuple[str, str], tuple[int, Callable[[Request], Awaitable[Response]]]
        ] = {
            (method, route.path.partition("{")[0]): (level, route.endpoint)
            for level in (TOKEN, API)
            for router in _ROUTERS[level]
            for route in router.routes
            if isinstance(route, APIRoute)
            for method in route.methods or ()
        }

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        started, path, stem = perf_counter(), scope["path"], _stem(scope["path"])
        response = None
        try:
            if "level" not in scope:
                self._admit(scope)
            method, direct = scope["method"], self._direct
            if found := direct.get((method, stem)) or direct.get((method, path)):
                require(scope, found[0])
                response = await found[1](Request(scope, receive))
        except Exception as error:
            response = refusal(error)
        if response:
            status = response.status_code
            headers = response.raw_headers
            await send({"type": "http.response.start", "status": status, "headers": headers})
            await send({"type": "http.response.body", "body": response.body})
        else:
            status = await self._through_fastapi(scope, receive, send)
        self._service.counters.count(stem.strip("/"), status, perf_counter() - started)

    def answer_at_once(self, scope: Scope) -> Answer | None:
        """For a GET of a list that need not wait. Any other request is left to the ASGI call."""
        started, stem = perf_counter(), _stem(scope["path"])
        if (read := lists.READERS.get(stem)) is None:
            return None
        try:
            self._admit(scope)
            require(scope, TOKEN)
            answer = lists.answer_at_once(request := Request(scope), read(request))
        except Exception as error:
            answer = refusal(error)
        if answer:
            self._service.counters.count(
                stem.strip("/"), answer.status_code, perf_counter() - started
            )
        return answer

    def _admit(self, scope: Scope) -> None:
        scope["service"], scope["tokens"] = self._service, self._tokens
        scope["level"] = self._access.level(scope)

    async def _through_fastapi(self, scope: Scope, receive: Receive, send: Send) -> int:
        status = 500

        async def relay(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                # Or a browser could mix the dashboard's old and new scripts after an upgrade.
                message["headers"] = [*message["headers"], (b"cache-control", b"no-cache")]
            await send(message)

        try:
            await self._app(scope, receive, relay)
        except Exception:
            if status != 500:  # else `refusal` has answered, and logged it
                raise
        return status


def _stem(path: str) -> str:
    """Such as "/trending", or "/recommend/" before an id."""
    return path[: path.find("/", 1) + 1] or path


def open_to_sites(app: ASGIApp, origins: list[str]) -> ASGIApp:
    if not origins:
        return app
    headers = ["Authorization", "Content-Type"]
    return CORSMiddleware(
        app, origins, ["GET", "POST"], headers, expose_headers=["Retry-After"], max_age=7200
    )


def _with_keys(description: dict[str, Any]) -> dict[str, Any]:
    """Each operation says which key it needs."""
    needs = {
        route.name: _NEEDS[level]
        for level, routers in _ROUTERS.items()
        for router in routers
        for route in router.routes
        if isinstance(route, APIRoute)
    }
    for methods in description["paths"].values():
        for operation in methods.values():
            operation["description"] += f"\n\n**{needs[operation['operationId']]}**"
    return description


def create_app() -> FastAPI:
    async def refuse(_: Request, error: Exception) -> Response:
        return refusal(error)

    failures = (DriftrecError, HTTPException, ClientDisconnect, Exception)
    app = FastAPIOffline(
        title="driftrec",
        version=__version__,
        description="Post events, and get lists that already reflect them. "
        "If the service has keys, enter one under Authorize. "
        "Try it out reads and changes its real data.",
        docs_url=None,
        redoc_url=None,
        servers=[{"url": "./"}],
        static_url="/docs/static",
        redirect_slashes=False,
        exception_handlers=dict.fromkeys(failures, refuse),
        generate_unique_id_function=lambda route: route.name,
    )
    for level, routers in _ROUTERS.items():
        for router in routers:
            app.include_router(router, dependencies=[Depends(requiring(level))])

    @app.get("/static/blank-report", include_in_schema=False)
    def report() -> Response:
        return PlainTextResponse(blank_report())

    app.mount("/static", StaticFiles(directory=_DASHBOARD))

    @app.get("/", include_in_schema=False)
    async def dashboard() -> FileResponse:
        return FileResponse(_DASHBOARD / "index.html")

    @app.get("/docs", include_in_schema=False)
    async def docs() -> Response:
        """Every address is relative, so that it works under a proxy's prefix."""
        return get_swagger_ui_html(
            openapi_url="openapi.json",
            title="driftrec API",
            swagger_js_url="docs/static/swagger-ui-bundle.js",
            swagger_css_url="docs/static/swagger-ui.css",
            swagger_favicon_url="static/icon.svg",
        )

    def openapi(generate: Callable[[], dict[str, Any]] = app.openapi) -> dict[str, Any]:
        key = {
            "type": "http",
            "scheme": "bearer",
            "description": "The api key, the admin key or a token",
        }
        return _with_keys(generate()) | {
            "components": {"schemas": SCHEMAS, "securitySchemes": {"key": key}}
        }

    app.openapi = cache(openapi)  # type: ignore[method-assign]
    return app
