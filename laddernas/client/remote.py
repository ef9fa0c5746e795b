"""The calls of `Service`, made to a server."""

from __future__ import annotations

import io
import shutil
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO, TYPE_CHECKING, Any, TypeVar
from urllib.parse import quote

import httpx
from pydantic import TypeAdapter, ValidationError

from laddernas.documents import Action, Dataset, HopWidths, Ranked, Search, TrialPage
from laddernas.errors import InputError
from laddernas.predictions import encode, from_parquet
from laddernas.refusals import HTTP_STATUS, UnavailableError
from laddernas.search.options import SearchOptions
from laddernas.settings import Settings
from laddernas.sources import Source

if TYPE_CHECKING:
    import pyarrow as pa

    from laddernas.training.homophily import HopHomophily

Answer = TypeVar("Answer")
RECONNECT_SECONDS = 60  # how long a watcher waits for a server that went away


class Remote:
    def __init__(self, settings: Settings) -> None:
        server = settings.server or ""
        if not server.startswith(("http://", "https://")):
            raise InputError("LADDERNAS_SERVER must start with http:// or https://.")
        try:
            self._http = httpx.Client(
                base_url=f"{server.rstrip('/')}/v1",
                headers={"Authorization": f"Bearer {settings.token}"} if settings.token else {},
                timeout=httpx.Timeout(None, connect=10),  # loading a large graph takes minutes
            )
        except httpx.InvalidURL as error:
            raise InputError(f"LADDERNAS_SERVER is not a URL: {error}") from None

    def close(self) -> None:
        self._http.close()

    def add_dataset(self, source: Source, name: str) -> Dataset:
        with _form(source) as form:
            if not isinstance(source.data, str):
                form["data"]["name"] = name
            return self._ask(Dataset, "POST", "datasets", **form)

    def dataset(self, key: str) -> Dataset:
        return self._ask(Dataset, "GET", "datasets", key)

    def datasets(self) -> list[Dataset]:
        return self._ask(list[Dataset], "GET", "datasets")

    def delete_dataset(self, key: str, with_searches: bool) -> None:
        self._fetch("DELETE", "datasets", key, params={"with_searches": with_searches})

    def submit(self, key: str, options: SearchOptions) -> Search:
        body = {"dataset": key} | options.model_dump(mode="json", exclude_unset=True)
        return self._ask(Search, "POST", "searches", json=body)

    def act(self, search_id: str, action: Action) -> Search:
        return self._ask(Search, "POST", "searches", search_id, action)

    def status(self, search_id: str) -> Search:
        return self._ask(Search, "GET", "searches", search_id)

    def searches(self) -> list[Search]:
        return self._ask(list[Search], "GET", "searches")

    def delete_search(self, search_id: str) -> None:
        self._fetch("DELETE", "searches", search_id)

    def top(self, search_id: str, k: int) -> list[Ranked]:
        return self._ask(list[Ranked], "GET", "searches", search_id, "top", params={"k": k})

    def trials(self, search_id: str, offset: int, limit: int) -> TrialPage:
        params = {"offset": offset, "limit": limit}
        return self._ask(TrialPage, "GET", "searches", search_id, "trials", params=params)

    def widths(self, search_id: str, k: int) -> list[HopWidths]:
        return self._ask(list[HopWidths], "GET", "searches", search_id, "widths", params={"k": k})

    def dataset_homophily(self, key: str, hops: int) -> list[HopHomophily]:
        return self._homophily("datasets", key, hops)

    def search_homophily(self, search_id: str, hops: int) -> list[HopHomophily]:
        return self._homophily("searches", search_id, hops)

    def model(self, search_id: str, rank: int | None) -> bytes:
        params = {"rank": rank} if rank else {}
        return self._fetch("GET", "searches", search_id, "model", params=params)

    def predictions(self, search_id: str, source: Source | None, rank: int | None) -> pa.Table:
        path = ("searches", search_id, "predictions")
        params = {"format": "parquet", **({"rank": rank} if rank else {})}
        if source is None:
            return from_parquet(self._fetch("GET", *path, params=params))
        with _form(source) as form:
            return from_parquet(self._fetch("POST", *path, params=params, **form))

    def watch(self, search_id: str) -> Iterator[Search]:
        give_up = 0.0  # a server that never answered is not waited for
        while True:
            try:
                with self._open("GET", "searches", search_id, "events", timeout=60) as response:
                    for line in response.iter_lines():
                        give_up = time.monotonic() + RECONNECT_SECONDS
                        if line.startswith("data:"):
                            yield (search := Search.model_validate_json(line.removeprefix("data:")))
                            if not search.active:
                                return
            except UnavailableError:
                if time.monotonic() > give_up:
                    raise
            time.sleep(0.5)

    def _homophily(self, kind: str, key: str, hops: int) -> list[HopHomophily]:
        from laddernas.training.homophily import HopHomophily

        return self._ask(list[HopHomophily], "GET", kind, key, "homophily", params={"hops": hops})

    def _ask(self, kind: type[Answer], method: str, *path: str, **request: Any) -> Answer:
        try:
            return TypeAdapter(kind).validate_json(self._fetch(method, *path, **request))
        except ValidationError:
            raise UnavailableError("The answer is not that of this version of laddernas.") from None

    def _fetch(self, method: str, *path: str, **request: Any) -> bytes:
        with self._open(method, *path, **request) as response:
            return response.read()

    @contextmanager
    def _open(self, method: str, *path: str, **request: Any) -> Iterator[httpx.Response]:
        if not all(path):
            raise InputError("An id cannot be empty.")
        # Dots too: a key such as ".." must not become a step in the path.
        url = "/".join(quote(part, safe="").replace(".", "%2E") for part in path)
        try:
            with self._http.stream(method, url, **request) as response:
                if not response.is_success:
                    raise _refusal(response)
                yield response
        except httpx.TransportError as error:
            host = self._http.base_url.netloc.decode()
            raise UnavailableError(f"Cannot reach the server at {host}: {error}") from None


def _refusal(response: httpx.Response) -> Exception:
    response.read()
    try:
        message = response.json()["detail"]
    except (ValueError, KeyError, TypeError):
        message = f"The server answered {response.status_code} {response.reason_phrase}."
    if not response.is_client_error:
        return UnavailableError(message)
    kinds = {status: kind for kind, status in HTTP_STATUS.items()}
    return kinds.get(response.status_code, InputError)(message)


@contextmanager
def _form(source: Source) -> Iterator[dict[str, Any]]:
    """The fields and files of an upload. A relation's name travels in its file's: NAME=FILE."""
    fields = source.options.model_dump(mode="json", exclude_unset=True, exclude_none=True)
    with ExitStack() as stack:
        files = []
        if isinstance(source.data, str):
            fields["name"] = source.data
        else:
            files.append(("file", _as_file(source.data, "nodes", stack)))
        for name, table in source.edges:
            filename, content = _as_file(table, "edges", stack)
            files.append(("edges", (f"{name or ''}={filename}", content)))
        yield {"data": fields, "files": files}


def _as_file(table: Any, stem: str, stack: ExitStack) -> tuple[str, IO[bytes]]:
    if isinstance(table, Path):
        if table.is_dir():
            base = Path(stack.enter_context(TemporaryDirectory()), table.resolve().name)
            table = Path(shutil.make_archive(str(base), "zip", table))
        return table.name, stack.enter_context(table.open("rb"))
    import numpy as np
    import pyarrow as pa

    from laddernas.graphs.pyg import arrays_of
    from laddernas.graphs.reading import Reading
    from laddernas.graphs.tables.table import from_frame

    if not type(table).__module__.startswith("torch_geometric"):
        columns = from_frame(table, stem, Reading()).columns
        return f"{stem}.parquet", io.BytesIO(encode(pa.table(columns), "parquet")[0])
    content = io.BytesIO()
    np.savez(content, allow_pickle=False, **arrays_of(table))
    return "graph.npz", content
