"""The FastAPI application. Every refusal is `{"detail": "a sentence"}`."""

import json
import logging
from importlib.metadata import version

from fastapi import FastAPI, HTTPException, Request, Response
from fastapi.exceptions import RequestValidationError

from laddernas.api import dashboard, operations, routes, sessions
from laddernas.api.access import Access
from laddernas.api.body_limit import BodyLimit
from laddernas.api.child import Children
from laddernas.api.sharing import SharedReads
from laddernas.errors import InputError
from laddernas.refusals import HTTP_STATUS, describe
from laddernas.service import Service
from laddernas.settings import Settings
from laddernas.store import outages

log = logging.getLogger(__name__)


def create_app(settings: Settings, holder: str | None = None) -> FastAPI:
    app = FastAPI(title="laddernas", version=version("laddernas"), docs_url=None, redoc_url=None)
    app.state.service = Service(settings, holder)
    app.state.children = Children(app.state.service)
    app.state.reads = SharedReads()
    app.state.sessions = sessions.Sessions(settings.token) if settings.token else None
    app.add_middleware(BodyLimit, max_upload_bytes=settings.max_upload_bytes)
    app.add_middleware(Access, sessions=app.state.sessions)
    app.include_router(sessions.router)
    app.include_router(routes.router)
    app.include_router(operations.router)
    dashboard.install(app)

    @app.get("/health")
    async def health() -> dict[str, str]:
        return {"status": "ok"}

    @app.exception_handler(InputError)
    async def refuse(_: Request, error: InputError) -> Response:
        return _detail(HTTP_STATUS.get(type(error), 422), str(error))

    @app.exception_handler(RequestValidationError)
    async def refuse_request(_: Request, error: RequestValidationError) -> Response:
        first = error.errors()[0]
        if first["type"] == "json_invalid":
            return _detail(422, f"The body is not valid JSON: {first['ctx']['error']}.")
        if isinstance(cause := first.get("ctx", {}).get("error"), InputError):
            return _detail(422, str(cause))
        if first["loc"] == ("body",):
            return _detail(422, "Send a JSON object, with Content-Type: application/json.")
        return _detail(422, describe(error.errors(), lambda place: place.split(".", 1)[-1]))

    async def report_outage(_: Request, error: Exception) -> Response:
        if isinstance(error, OSError):
            log.warning("A file operation failed: %s", error)
            return _detail(503, f"The server cannot use its files. {error.strerror or error}")
        log.warning("%s", outages.describe(error))
        return _detail(503, "The server cannot use its database.")

    for outage in (*outages.OUTAGES, OSError):
        app.add_exception_handler(outage, report_outage)

    @app.exception_handler(400)
    async def refuse_body(request: Request, error: HTTPException) -> Response:
        if isinstance(error.__cause__, OSError):  # as when an upload fills the disk
            return await report_outage(request, error.__cause__)
        return _detail(400, error.detail)

    return app


def _detail(status: int, message: str) -> Response:
    # As ASCII, since a message may quote text that UTF-8 cannot encode.
    return Response(json.dumps({"detail": message}), status, media_type="application/json")
