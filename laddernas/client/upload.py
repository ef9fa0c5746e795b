"""A `Source` as a multipart request."""

import io
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO, Any

from laddernas.sources import Source


@contextmanager
def form_of(source: Source) -> Iterator[dict[str, Any]]:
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
    from pyarrow import parquet

    from laddernas.graphs.pyg import arrays_of, is_data
    from laddernas.graphs.reading import Reading
    from laddernas.graphs.tables.table import from_frame

    content = io.BytesIO()
    if not is_data(table):
        parquet.write_table(pa.table(from_frame(table, stem, Reading()).columns), content)
        return f"{stem}.parquet", content
    np.savez(content, allow_pickle=False, **arrays_of(table))
    return "graph.npz", content
