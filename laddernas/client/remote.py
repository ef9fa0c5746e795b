"""The calls of `Service`, made to a server."""

from __future__ import annotations

import secrets
import socket
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

import httpx
from pydantic import TypeAdapter, ValidationError

from laddernas.client.upload import form_of
from laddernas.documents import Action, Dataset, HopWidths, Ranked, Search, TrialPage, Worker
from laddernas.errors import InputError
from laddernas.predictions import from_parquet
from laddernas.refusals import HTTP_STATUS, NotFoundError, UnavailableError
from laddernas.search.options import SearchOptions
from laddernas.settings import Settings
from laddernas.sources import Source

if TYPE_CHECKING:
    import pyarrow as pa

    from laddernas.training.homophily import HopHomophily

RECONNECT_SECONDS = 120  # how long a call waits for a server that has answered before
SILENCE_SECONDS = 60  # after which a connection counts as dropped
SLOW = httpx.Timeout(None, connect=10)  # for calls that read a graph, which may take hours


class _OutageError(UnavailableError):
    """A failure that may pass: the same request is worth sending again."""


class _Patience:
    """Paces the tries during one outage."""

    def __init__(self) -> None:
        self._until: float | None = None

    def wait(self, error: _OutageError) -> None:
        self._until = self._until or time.monotonic() + RECONNECT_SECONDS
        if time.monotonic() > self._until:
            raise UnavailableError(error) from None
        time.sleep(0.5)


class Remote:
    """Any call may be sent twice, and then has the effect of one."""

    def __init__(self, settings: Settings) -> None:
        server = settings.server or ""
        if not server.startswith(("http://", "https://")):
            raise InputError("LADDERNAS_SERVER must start with http:// or https://.")
        try:
            self._http = httpx.Client(
                base_url=f"{server.rstrip('/')}/v1",
                headers={"Authorization": f"Bearer {settings.token}"} if settings.token else {},
                timeout=httpx.Timeout(SILENCE_SECONDS, connect=10),
            )
        except httpx.InvalidURL as error:
            raise InputError(f"LADDERNAS_SERVER is not a URL: {error}") from None
        self._has_answered = False  # until then, a failure is most likely a wrong address

    def close(self) -> None:
        self._http.close()

    def add_dataset(self, source: Source, name: str) -> Dataset:
        with form_of(source) as form:
            if not isinstance(source.data, str):
                form["data"]["name"] = name
            return self._ask(Dataset, "POST", "datasets", timeout=SLOW, **form)

    def dataset(self, key: str) -> Dataset:
        return self._ask(Dataset, "GET", "datasets", key)

    def datasets(self) -> list[Dataset]:
        return self._ask(list[Dataset], "GET", "datasets")

    def delete_dataset(self, key: str, with_searches: bool) -> None:
        self._fetch("DELETE", "datasets", key, params={"with_searches": with_searches})

    def submit(self, key: str, options: SearchOptions) -> Search:
        body = {"dataset": key} | options.model_dump(mode="json", exclude_unset=True)
        once = {"Idempotency-Key": secrets.token_hex(16)}
        return self._ask(Search, "POST", "searches", json=body, headers=once)

    def act(self, search_id: str, action: Action) -> Search:
        return self._ask(Search, "POST", "searches", search_id, action)

    def status(self, search_id: str) -> Search:
        return self._ask(Search, "GET", "searches", search_id)

    def searches(self) -> list[Search]:
        return self._ask(list[Search], "GET", "searches")

    def delete_search(self, search_id: str) -> None:
        self._fetch("DELETE", "searches", search_id)

    def workers(self) -> list[Worker]:
        return self._ask(list[Worker], "GET", "workers")

    def top(
        self, search_id: str, k: int, max_parameters: int | None, max_predict_seconds: float | None
    ) -> list[Ranked]:
        params = _given(k=k, max_parameters=max_parameters, max_predict_seconds=max_predict_seconds)
        return self._ask(list[Ranked], "GET", "searches", search_id, "top", params=params)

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
        path = ("searches", search_id, "model")
        return self._fetch("GET", *path, params=_given(rank=rank), timeout=SLOW)

    def predictions(self, search_id: str, source: Source | None, rank: int | None) -> pa.Table:
        path = ("searches", search_id, "predictions")
        params = _given(format="parquet", rank=rank)
        if source is None:
            return from_parquet(self._fetch("GET", *path, params=params, timeout=SLOW))
        with form_of(source) as form:
            return from_parquet(self._fetch("POST", *path, params=params, timeout=SLOW, **form))

    def watch(self, search_id: str) -> Iterator[Search]:
        search, patience = self.status(search_id), _Patience()
        yield search
        while search.active:
            try:
                with self._open("GET", "searches", search_id, "events") as response:
                    for line in response.iter_lines():
                        if line.startswith("data:"):
                            patience = _Patience()
                            yield (search := Search.model_validate_json(line.removeprefix("data:")))
                if search.active:
                    raise _OutageError("The server closed the connection.")
            except _OutageError as error:
                if search.active:
                    yield search.model_copy(update={"waiting": "Reconnecting to the server."})
                    patience.wait(error)

    def _homophily(self, kind: str, key: str, hops: int) -> list[HopHomophily]:
        from laddernas.training.homophily import HopHomophily

        path = (kind, key, "homophily")
        return self._ask(list[HopHomophily], "GET", *path, params={"hops": hops}, timeout=SLOW)

    def _ask[Answer](self, kind: type[Answer], method: str, *path: str, **request: Any) -> Answer:
        try:
            return TypeAdapter(kind).validate_json(self._fetch(method, *path, **request))
        except ValidationError:
            raise UnavailableError("The answer is not that of this version of laddernas.") from None

    def _fetch(self, method: str, *path: str, **request: Any) -> bytes:
        patience, repeated = _Patience(), False
        while True:
            try:
                with self._open(method, *path, **request) as response:
                    return response.read()
            except _OutageError as error:
                patience.wait(error)
                repeated = True
            except NotFoundError:
                if repeated and method == "DELETE":  # the try whose answer was lost did it
                    return b""
                raise

    @contextmanager
    def _open(self, method: str, *path: str, **request: Any) -> Iterator[httpx.Response]:
        if not all(path):
            raise InputError("An id cannot be empty.")
        # Dots too: a key such as ".." must not become a step in the path.
        url = "/".join(quote(part, safe="").replace(".", "%2E") for part in path)
        try:
            hooks = {"trace": _keep_alive}
            with self._http.stream(method, url, extensions=hooks, **request) as response:
                if response.status_code < 500:
                    self._has_answered = True
                if not response.is_success:
                    raise _refusal(response)
                yield response
        except httpx.TransportError as error:
            host = self._http.base_url.netloc.decode()
            kind = _OutageError if self._has_answered else UnavailableError
            raise kind(f"Cannot reach the server at {host}: {error}") from None


def _keep_alive(event: str, info: dict[str, Any]) -> None:
    """Probe each new connection, so that even a slow call notices a server that has vanished.

    A transport with socket options would do too, but makes httpx ignore the proxy variables.
    """
    if event == "connection.connect_tcp.complete":
        connection = info["return_value"].get_extra_info("socket")
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
        if sys.platform == "darwin":
            idle = socket.TCP_KEEPALIVE
        else:
            idle = socket.TCP_KEEPIDLE
        for option in (idle, socket.TCP_KEEPINTVL, socket.TCP_KEEPCNT):
            connection.setsockopt(socket.IPPROTO_TCP, option, 7)  # about a minute in all


def _given(**params: object) -> dict[str, object]:
    return {name: value for name, value in params.items() if value is not None}


def _refusal(response: httpx.Response) -> Exception:
    response.read()
    try:
        message = response.json()["detail"]
    except ValueError, KeyError, TypeError:
        message = f"The server answered {response.status_code} {response.reason_phrase}."
    # A proxy without its server, or a server without its database. But a slow call gets a 503
    # when reading its graph ran out of memory, as it would again.
    slow = response.request.extensions["timeout"] == SLOW.as_dict()
    if response.status_code == 502 or (response.status_code in (503, 504) and not slow):
        return _OutageError(message)
    if not response.is_client_error:
        return UnavailableError(message)
    kinds = {status: kind for kind, status in HTTP_STATUS.items()}
    return kinds.get(response.status_code, InputError)(message)
