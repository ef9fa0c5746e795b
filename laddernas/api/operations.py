"""What an operator's tools ask: readiness, and metrics for Prometheus."""

from __future__ import annotations

from functools import cache
from typing import TYPE_CHECKING

from fastapi import APIRouter, HTTPException, Request, Response
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from laddernas.errors import InputError
from laddernas.settings import Settings
from laddernas.store.metrics import Metrics
from laddernas.store.outages import OUTAGES

if TYPE_CHECKING:
    from laddernas.worker.broker import Broker

router = APIRouter()


@router.get("/ready", responses={503: {"description": "A part does not answer."}})
def ready(request: Request) -> dict[str, str]:
    """Whether the database and any broker answer. `/health` says only that this process does."""
    store, part = request.app.state.service.store, "database"
    try:
        if store.is_current():
            part = "broker"
            if store.settings.broker_url:
                _broker(store.settings).ping()
            return {"status": "ready"}
    except (*OUTAGES, InputError):
        pass  # strangers may ask, so the cause stays out of the answer
    raise HTTPException(503, f"The {part} is not ready.")


@router.get("/metrics", response_class=Response)
def metrics(request: Request) -> Response:
    """The whole deployment's, in the text format of Prometheus."""
    text = generate_latest(Metrics(request.app.state.service.store))
    return Response(text, media_type=CONTENT_TYPE_LATEST)


@cache
def _broker(settings: Settings) -> Broker:
    from laddernas.worker.broker import Broker

    return Broker(settings)
