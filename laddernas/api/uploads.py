"""A multipart request as a `Source`. Nothing in a request is ever opened as a path or URL."""

import re
import shutil
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from fastapi import UploadFile
from pydantic import Field
from starlette.concurrency import run_in_threadpool

from laddernas.errors import InputError
from laddernas.graphs import limits
from laddernas.graphs.named import NAMES
from laddernas.graphs.options import LoadOptions
from laddernas.sources import Source, split_name
from laddernas.store.files import Files

NAME_BYTES = 200


class Upload(LoadOptions):
    file: UploadFile | None = Field(None, description="A graph, a node table or a zipped folder.")
    edges: list[UploadFile] = Field([], description="Edge tables, with filenames [NAME=]FILE.")
    name: str | None = Field(None, description="Its name; with no file, a named data set.")

    def memory(self) -> int | None:
        """The most that it may take. This stops a small file that gets past the readers' checks."""
        if self.file is None and not self.edges:
            return None
        size = sum(file.size or 0 for file in (self.file, *self.edges) if file)
        return limits.UPLOAD_MEMORY + limits.UPLOAD_MEMORY_RATIO * size


@asynccontextmanager
async def received(upload: Upload, files: Files) -> AsyncIterator[Source]:
    if upload.file is None and upload.name not in NAMES:
        raise InputError(f"Send a `file`, or as `name` one of: {', '.join(NAMES)}.")
    reading = upload.model_dump(include=set(LoadOptions.model_fields), exclude_defaults=True)
    with files.scratch() as scratch:

        async def save(file: UploadFile, filename: str, folder: str) -> Path:
            path = scratch / folder / _harmless(filename)
            path.parent.mkdir()
            with path.open("wb") as copy:
                await run_in_threadpool(shutil.copyfileobj, file.file, copy)
            return path

        data = upload.file and await save(upload.file, upload.file.filename or "", "file")
        edges = []
        for number, file in enumerate(upload.edges):
            relation, filename = split_name(file.filename or "")
            edges.append((relation, await save(file, filename, str(number))))
        try:
            yield Source(data or upload.name, edges, LoadOptions(**reading), uploaded=True)
        except InputError as error:  # name the user's files as they know them
            raise type(error)(re.sub(re.escape(str(scratch)) + r"/\w+/", "", str(error))) from None


def _harmless(filename: str) -> str:
    """The name alone. Its ending says what format the file has, so that is the part to keep."""
    name = "".join(c for c in re.split(r"[/\\]", filename)[-1] if c.isprintable())
    return name.encode()[-NAME_BYTES:].decode(errors="ignore").lstrip(".") or "upload"
