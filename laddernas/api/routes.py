"""The routes under /v1."""

import asyncio
import time
from collections.abc import AsyncIterable, Callable
from contextlib import suppress
from typing import Annotated, Any, Self

import pyarrow as pa
from fastapi import APIRouter, Depends, Form, Header, Request, Response
from fastapi.sse import EventSourceResponse
from pydantic import Field, model_validator
from starlette.concurrency import run_in_threadpool

from laddernas.api.child import Children
from laddernas.api.sharing import Reading, SharedReads
from laddernas.api.uploads import Upload, received
from laddernas.documents import (
    Action,
    Count,
    Dataset,
    Hops,
    HopWidths,
    Offset,
    PageSize,
    Parameters,
    Ranked,
    Search,
    Seconds,
    TrialPage,
    Worker,
)
from laddernas.predictions import MEDIA_TYPES, Format, encode, escape_notice
from laddernas.refusals import NotFoundError, refuse_booleans
from laddernas.search.options import SearchOptions
from laddernas.service import Service
from laddernas.store.outages import OUTAGES
from laddernas.training.homophily import HopHomophily

EVENT_SECONDS = 0.25

router = APIRouter(prefix="/v1")


class SearchRequest(SearchOptions):
    dataset: str = Field(description="A stored data set's id or name.")

    @model_validator(mode="wrap")
    @classmethod
    def _numbers_only(cls, given: Any, validate: Callable[[Any], Self]) -> Self:
        request = validate(given)
        refuse_booleans(request, given)
        return request


async def _service(request: Request) -> Service:
    return request.app.state.service


async def _children(request: Request) -> Children:
    return request.app.state.children


async def _reads(request: Request) -> SharedReads:
    return request.app.state.reads


Here = Annotated[Service, Depends(_service)]
Child = Annotated[Children, Depends(_children)]
Shared = Annotated[SharedReads, Depends(_reads)]
Uploaded = Annotated[Upload, Form(media_type="multipart/form-data")]


async def _search(id: str, service: Here, shared: Shared) -> Search:
    return (await shared.read(service.status, id)).value


Found = Annotated[Search, Depends(_search)]


@router.post("/datasets")
async def add_dataset(upload: Uploaded, service: Here, child: Child) -> Dataset:
    """Load a graph. The same graph twice is one data set."""
    async with received(upload, service.store.files) as source:
        name = upload.name or source.name
        return await child.call(Service.add_dataset, source, name, memory=upload.memory())


@router.get("/datasets")
def list_datasets(service: Here) -> list[Dataset]:
    return service.datasets()


@router.get("/datasets/{id}")
def get_dataset(id: str, service: Here) -> Dataset:
    return service.dataset(id)


@router.delete("/datasets/{id}", status_code=204)
def delete_dataset(id: str, service: Here, with_searches: bool = False) -> None:
    service.delete_dataset(id, with_searches)


@router.get("/datasets/{id}/homophily")
async def dataset_homophily(id: str, child: Child, hops: Hops = 10) -> list[HopHomophily]:
    """Homophily by hop, from training and validation labels."""
    return await child.call(Service.dataset_homophily, id, hops)


@router.get("/workers")
def list_workers(service: Here) -> list[Worker]:
    return service.workers()


@router.post("/searches")
def submit(
    request: SearchRequest,
    service: Here,
    idempotency_key: Annotated[str | None, Header(pattern=r"^[ -~]{1,255}$")] = None,
) -> Search:
    """Start a search. A repeat with the same Idempotency-Key gives the first one's search."""
    options = SearchOptions(**request.model_dump(exclude={"dataset"}, exclude_unset=True))
    return service.submit(request.dataset, options, idempotency_key)


@router.get("/searches")
def list_searches(service: Here) -> list[Search]:
    return service.searches()


@router.get("/searches/{id}", response_model=Search)
async def get_search(id: str, service: Here, shared: Shared) -> Response:
    return _json(await shared.read(service.status, id))


@router.delete("/searches/{id}", status_code=204)
def delete_search(id: str, service: Here) -> None:
    service.delete_search(id)


@router.get("/searches/{id}/events", response_class=EventSourceResponse)
async def events(search: Found, service: Here, shared: Shared) -> AsyncIterable[Search]:
    """The whole search whenever it changes. The stream closes when it ends or is paused."""
    yield search
    with suppress(NotFoundError):  # deleted meanwhile
        while search.active:
            # On a common beat, so that all the streams of a search share one reading.
            await asyncio.sleep(EVENT_SECONDS - time.monotonic() % EVENT_SECONDS)
            with suppress(*OUTAGES):
                before, search = search, (await shared.read(service.status, search.id)).value
                if search != before:
                    yield search


@router.get("/searches/{id}/top", response_model=list[Ranked])
async def top(
    id: str,
    service: Here,
    shared: Shared,
    k: Count = 10,
    max_parameters: Parameters | None = None,
    max_predict_seconds: Seconds | None = None,
) -> Response:
    """The best k candidates within the limits, each with its rank among all."""
    return _json(await shared.read(service.top, id, k, max_parameters, max_predict_seconds))


@router.get("/searches/{id}/trials")
def trials(id: str, service: Here, offset: Offset = 0, limit: PageSize = 100) -> TrialPage:
    return service.trials(id, offset, limit)


@router.get("/searches/{id}/widths")
def widths(id: str, service: Here, k: Count = 100) -> list[HopWidths]:
    """The widths of the best k candidates, by hop."""
    return service.widths(id, k)


@router.get("/searches/{id}/homophily")
async def search_homophily(search: Found, child: Child, hops: Hops = 10) -> list[HopHomophily]:
    """Homophily by hop. Test labels count once the search has ended."""
    return await child.call(Service.search_homophily, search.id, hops)


@router.get("/searches/{id}/model", response_class=Response)
async def model(
    search: Found, service: Here, child: Child, request: Request, rank: Count | None = None
) -> Response:
    """The model, or the candidate of this rank, as a zip of JSON and safetensors.

    A candidate that is no finalist is trained again for the answer.
    """
    content = await _exported(search, rank, service, child, request)
    return _download(content, "application/zip", f"{search.id}-{rank or 'model'}.zip")


@router.get("/searches/{id}/predictions", response_class=Response)
async def predictions(
    search: Found,
    service: Here,
    child: Child,
    request: Request,
    format: Format = "csv",
    rank: Count | None = None,
) -> Response:
    """Predictions for the graph that was searched."""
    if rank is None:
        table = await run_in_threadpool(service.predictions, search.id, None, None)
    else:
        table = await child.call(Service.predictions, search.id, None, rank, asker=request)
    return await run_in_threadpool(_predictions, table, format)


@router.post("/searches/{id}/predictions", response_class=Response)
async def predict(
    search: Found,
    upload: Uploaded,
    service: Here,
    child: Child,
    request: Request,
    format: Format = "csv",
    rank: Count | None = None,
) -> Response:
    """Predictions for a new or grown graph, which is not stored."""
    async with received(upload, service.store.files) as source:
        content = await _exported(search, rank, service, child, request)
        table = await child.call(
            Service.predict_with, content, source, memory=upload.memory(), asker=request
        )
    return await run_in_threadpool(_predictions, table, format)


@router.post("/searches/{id}/{action}")
def act(id: str, action: Action, service: Here) -> Search:
    """Pause, resume or cancel a search, or finish it from what it has found."""
    return service.act(id, action)


async def _exported(
    search: Search, rank: int | None, service: Service, child: Children, request: Request
) -> bytes:
    if await run_in_threadpool(service.needs_training, search.id, rank):
        return await child.call(Service.model, search.id, rank, asker=request)
    return await run_in_threadpool(service.model, search.id, rank)


def _json(reading: Reading) -> Response:
    return Response(reading.json, media_type="application/json")


def _predictions(table: pa.Table, form: Format) -> Response:
    content, escaped = encode(table, form)
    response = _download(content, MEDIA_TYPES[form], f"predictions.{form}")
    if escaped:
        response.headers["Laddernas-Notice"] = escape_notice(escaped)
    return response


def _download(content: bytes, media_type: str, filename: str) -> Response:
    headers = {"Content-Disposition": f'attachment; filename="{filename}"'}
    return Response(content, media_type=media_type, headers=headers)
