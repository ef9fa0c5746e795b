"""The Python client: the same calls embedded or against a server."""

from __future__ import annotations

import io
import os
import warnings
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from laddernas import load_model
from laddernas.client.top import Top
from laddernas.documents import (
    Dataset,
    HopWidths,
    Query,
    Search,
    TrialPage,
    Worker,
)
from laddernas.errors import InputError
from laddernas.graphs.options import LoadOptions
from laddernas.predictions import encode, escape_notice, format_of
from laddernas.refusals import ConflictError, NotFoundError, checked
from laddernas.search.options import SearchOptions
from laddernas.settings import Settings
from laddernas.sources import Source, is_named

if TYPE_CHECKING:
    import pandas as pd
    import pyarrow as pa

    from laddernas.client.embedded import Embedded
    from laddernas.client.remote import Remote
    from laddernas.exported import ExportedModel
    from laddernas.source_types import Edges, GraphData
    from laddernas.training.homophily import HopHomophily

SearchKey = Search | str
DatasetKey = Dataset | str


def _warn(dataset: Dataset) -> None:
    for warning in dataset.report.warnings:
        warnings.warn(warning, stacklevel=3)


class Client:
    """Talks to `server` (default: LADDERNAS_SERVER), or with none does the work in this process.

    Embedded searches run while the client is open. Closing it, or leaving Python, pauses them.
    Bad input raises `InputError`, and a server that cannot be reached `ConnectionError`.
    """

    def __init__(
        self, server: str | None = None, *, token: str | None = None, home: str | Path | None = None
    ) -> None:
        self.settings = Settings.read(server=server, token=token, home=home)

    @cached_property
    def _service(self) -> Embedded | Remote:
        if self.settings.server:
            from laddernas.client.remote import Remote

            return Remote(self.settings)
        from laddernas.client.embedded import Embedded

        return Embedded(self.settings)

    def close(self) -> None:
        if service := self.__dict__.pop("_service", None):
            service.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    # Data sets

    def add_dataset(
        self, data: GraphData, edges: Edges = (), *, name: str | None = None, **options: Any
    ) -> Dataset:
        """Load and store a graph.

        `data` is a named data set, a file or folder, a node table or a PyG `Data`. `edges` is a
        table or path, a list of them, or a dict of them by relation. `options`: `LoadOptions`.
        """
        source = Source.of(data, edges, options)
        return self._service.add_dataset(source, name or source.name)

    def dataset(self, key: DatasetKey) -> Dataset:
        """The stored data set with this id, else the latest of this name."""
        return self._service.dataset(_id(key))

    def datasets(self) -> list[Dataset]:
        return self._service.datasets()

    def delete_dataset(self, key: DatasetKey, *, with_searches: bool = False) -> None:
        self._service.delete_dataset(_id(key), with_searches)

    # Searches

    def search(
        self, data: GraphData | Dataset, edges: Edges = (), *, progress: bool = True, **options: Any
    ) -> Search:
        """`submit`, then `wait`. An interrupt pauses the search."""
        search = self.submit(data, edges, **options)
        try:
            return self.wait(search, progress=progress)
        except KeyboardInterrupt as interrupt:
            with suppress(ConflictError):  # it has just ended
                self.pause(search)
                interrupt.add_note(f"Search {search.id!r} is paused: `resume` or `finish` it.")
            raise

    def submit(
        self,
        data: GraphData | Dataset,
        edges: Edges = (),
        *,
        on_load: Callable[[Dataset], object] = _warn,
        **options: Any,
    ) -> Search:
        """Start a search on a stored data set, or on whatever `add_dataset` takes.

        `options`: `SearchOptions` and `LoadOptions`. `on_load` is given the data set before the
        search starts; by default, its report's warnings become Python warnings.
        """
        reading = {name: options.pop(name) for name in LoadOptions.model_fields if name in options}
        searching = checked(SearchOptions, options)
        stored = self._stored(data)
        if stored and (reading or _any(edges)):
            raise InputError(
                f"Data set {stored.id} is already loaded. Edges and loading options need its files."
            )
        before = [stored] if stored else self.datasets()
        dataset = stored or self.add_dataset(data, edges, **reading)
        on_load(dataset)
        try:
            return self._service.submit(dataset.id, searching)
        except InputError:
            if all(dataset.id != known.id for known in before):  # a refusal leaves nothing behind
                with suppress(ConflictError, NotFoundError):
                    self.delete_dataset(dataset)
            raise

    def watch(self, search: SearchKey) -> Iterator[Search]:
        """The search's document several times a second, until it ends or is paused."""
        return self._service.watch(_id(search))

    def wait(self, search: SearchKey, *, progress: bool = True) -> Search:
        """The last document of `watch`. See its `state`: a failed search raises nothing."""
        from laddernas.client.progress import shown

        updates = self.watch(search)
        return deque(shown(updates) if progress else updates, maxlen=1)[0]

    def status(self, search: SearchKey) -> Search:
        return self._service.status(_id(search))

    def searches(self) -> list[Search]:
        return self._service.searches()

    def pause(self, search: SearchKey) -> Search:
        return self._service.act(_id(search), "pause")

    def resume(self, search: SearchKey) -> Search:
        """Go on with a paused search, or with one whose embedded process died."""
        return self._service.act(_id(search), "resume")

    def cancel(self, search: SearchKey) -> Search:
        return self._service.act(_id(search), "cancel")

    def finish(self, search: SearchKey) -> Search:
        """Stop exploring, and go on to finalists and a model. It works after a cancellation too."""
        return self._service.act(_id(search), "finish")

    def delete_search(self, search: SearchKey) -> None:
        self._service.delete_search(_id(search))

    def workers(self) -> list[Worker]:
        """The training processes, and whether each is alive."""
        return self._service.workers()

    # Results

    def top(
        self,
        search: SearchKey,
        k: int = 10,
        *,
        max_parameters: int | None = None,
        max_predict_seconds: float | None = None,
    ) -> Top:
        """The best k candidates within the limits, each with its rank among all.

        The prediction time is an estimate from multiply-adds, for the whole graph.
        """
        q = Query.of(k=k, max_parameters=max_parameters, max_predict_seconds=max_predict_seconds)
        return Top(self._service.top(_id(search), q.k, q.max_parameters, q.max_predict_seconds))

    def trials(self, search: SearchKey, offset: int = 0, limit: int = 100) -> TrialPage:
        query = Query.of(offset=offset, limit=limit)
        return self._service.trials(_id(search), query.offset, query.limit)

    def widths(self, search: SearchKey, k: int = 100) -> list[HopWidths]:
        """The widths of the best k candidates, by hop."""
        return self._service.widths(_id(search), Query.of(k=k).k)

    def homophily(self, key: SearchKey | DatasetKey, hops: int = 10) -> list[HopHomophily]:
        """Homophily by hop. Test labels count only for a search that has ended."""
        hops = Query.of(hops=hops).hops
        with suppress(NotFoundError):
            return self._service.search_homophily(_id(key), hops)
        return self._service.dataset_homophily(_id(key), hops)

    def predict(
        self,
        search: SearchKey | Path,
        data: GraphData | None = None,
        edges: Edges = (),
        *,
        rank: int | None = None,
        **options: Any,
    ) -> pd.DataFrame:
        """Predictions for the search's graph, or with `data` for a new or grown one.

        `search` may be an exported file. `rank` picks a candidate in place of the search's model.
        """
        return self._predictions(search, data, edges, rank, options).to_pandas()

    def save_predictions(
        self,
        search: SearchKey | Path,
        output: str | Path,
        data: GraphData | None = None,
        edges: Edges = (),
        *,
        rank: int | None = None,
        **options: Any,
    ) -> int:
        """`predict` into a .csv, .parquet or .json file. Returns the number of nodes."""
        form = format_of(Path(output))
        if data is not None:
            source = Source.of(data, edges, options)
            tables = [source.data, *(table for _, table in source.edges)]
            if Path(output).resolve() in [t.resolve() for t in tables if isinstance(t, Path)]:
                raise InputError(f"{output} is an input. Write the predictions to another file.")
        table = self._predictions(search, data, edges, rank, options)
        content, escaped = encode(table, form)
        _write(Path(output), content)
        if escaped:
            warnings.warn(escape_notice(escaped), stacklevel=2)
        return len(table)

    def export(self, search: SearchKey, output: str | Path, rank: int | None = None) -> Path:
        """Write the search's model, or the candidate of a rank, to a file or into a folder."""
        content = self._service.model(_id(search), Query.of(rank=rank).rank)
        path = Path(output)
        if path.is_dir():
            path /= f"{_id(search)}-{rank or 'model'}.zip"
        _write(path, content)
        return path

    def model(self, search: SearchKey, rank: int | None = None) -> ExportedModel:
        return load_model(io.BytesIO(self._service.model(_id(search), Query.of(rank=rank).rank)))

    def _stored(self, data: Any) -> Dataset | None:
        if isinstance(data, Dataset):
            return data
        if not isinstance(data, str) or os.path.lexists(data) or is_named(data):
            return None
        try:
            return self.dataset(data)
        except NotFoundError:
            raise NotFoundError(f"There is no file, folder or data set {data!r}.") from None

    def _predictions(
        self, search: SearchKey | Path, data: Any, edges: Any, rank: int | None, options: dict
    ) -> pa.Table:
        source = None if data is None else Source.of(data, edges, options)
        if source is None and (options or _any(edges)):
            raise InputError("Edges and loading options need a graph to predict on.")
        if isinstance(search, Search) or not (isinstance(search, Path) or os.path.lexists(search)):
            return self._service.predictions(_id(search), source, Query.of(rank=rank).rank)
        if source is None or rank is not None:
            raise InputError("An exported model needs a graph to predict on, and has no ranks.")
        return load_model(search).predict_source(source, self.settings)


def _id(key: SearchKey | DatasetKey) -> str:
    return key if isinstance(key, str) else key.id


def _any(edges: Edges) -> bool:
    """A DataFrame has no truth value."""
    return not isinstance(edges, list | tuple) or bool(edges)


def _write(path: Path, content: bytes) -> None:
    try:
        path.write_bytes(content)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from None
