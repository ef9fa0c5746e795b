"""The dashboard, /docs, and the routes that only the dashboard needs."""

from pathlib import Path

from fastapi import APIRouter, FastAPI
from fastapi.responses import FileResponse
from fastapi.staticfiles import StaticFiles

from laddernas.api.routes import Child, Here, Uploaded
from laddernas.api.uploads import received
from laddernas.graphs.preview import TablePreview, preview
from laddernas.service import Service
from laddernas.sources import Source
from laddernas.store import charts

STATIC = Path(__file__).with_name("static")

router = APIRouter()


def install(app: FastAPI) -> None:
    app.include_router(router)
    app.mount("/static/swagger", StaticFiles(packages=[("fastapi_swagger", "resources")]))
    app.mount("/static", StaticFiles(directory=STATIC))


@router.get("/", include_in_schema=False)
async def index() -> FileResponse:
    return FileResponse(STATIC / "index.html")


@router.get("/docs", include_in_schema=False)
async def docs() -> FileResponse:
    return FileResponse(STATIC / "docs.html")


@router.get("/v1/searches/{id}/history")
def history(id: str, service: Here) -> charts.History:
    """The best reward over time, and the phases."""
    return charts.history(service.store, id)


@router.get("/v1/searches/{id}/tradeoffs")
def tradeoffs(id: str, service: Here) -> charts.Tradeoffs:
    """The Pareto fronts of reward against parameters and against prediction time."""
    return charts.tradeoffs(service.store, id)


@router.post("/v1/columns")
async def columns(upload: Uploaded, service: Here, child: Child) -> list[TablePreview]:
    """The columns and first rows of the node table, then of each edge table. Nothing is stored."""
    async with received(upload, service.store.files) as source:
        return await child.call(_preview, source, memory=upload.memory()) if upload.file else []


def _preview(_: Service, source: Source) -> list[TablePreview]:
    return preview(source.data, source.edges, source.options)
