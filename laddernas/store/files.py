"""Stored files, in a local folder or behind any fsspec URL. Each path is written once."""

import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from laddernas.errors import InputError
from laddernas.settings import Settings
from laddernas.store.outages import of_files

UNLOCKED_SECONDS = 60  # for which a new scratch folder is safe without its lock


class Files:
    def __init__(self, settings: Settings) -> None:
        from fsspec import url_to_fs  # slow to import, and most commands open no file

        self._home, self._cache_bytes = settings.home, settings.cache_bytes
        url = settings.files_url or str(settings.home / "files")
        try:
            # Other processes write too, so a remembered listing would miss their files.
            self._fs, self._root = url_to_fs(url, use_listings_cache=False)
        except (ImportError, ValueError) as error:
            raise InputError(f"LADDERNAS_FILES_URL cannot be used: {error}") from None
        self._local = "file" in self._fs.protocol

    @of_files()
    def read(self, path: str) -> bytes:
        return self._fs.cat_file(f"{self._root}/{path}")

    @of_files()
    def write(self, path: str, content: bytes) -> None:
        self._fs.pipe_file(self._new(path), content)

    @of_files()
    def remove(self, folder: str) -> None:
        with suppress(FileNotFoundError):
            self._fs.rm(f"{self._root}/{folder}", recursive=True)

    @of_files()
    def move_in(self, source: Path, folder: str) -> None:
        if self._local:
            shutil.move(source, self._new(folder))
        else:
            self._fs.put(str(source), self._new(folder), recursive=True)

    @contextmanager
    def on_disk(self, folder: str) -> Iterator[Path]:
        """A stored folder as a local one. Files that are mapped meanwhile stay readable after."""
        if self._local:
            yield Path(self._root, folder)
            return
        from laddernas.store.cache import Cache

        remote = f"{self._root}/{folder}"
        with Cache(self._home / "cache", self._cache_bytes).held(
            folder.replace("/", "-"),
            size=of_files()(lambda: self._fs.du(remote)),
            fetch=of_files()(lambda copy: self._fs.get(remote, str(copy), recursive=True)),
        ) as copy:
            yield copy

    @contextmanager
    def scratch(self) -> Iterator[Path]:
        """A temporary folder on the disk of the state folder. Those of killed processes go."""
        from filelock import FileLock

        root = self._home / "tmp"
        root.mkdir(exist_ok=True)
        for other in root.iterdir():
            with suppress(OSError):  # it is in use, or has just gone
                if time.time() - other.stat().st_mtime > UNLOCKED_SECONDS:
                    with FileLock(other / ".lock", blocking=False):
                        shutil.rmtree(other)
        with TemporaryDirectory(dir=root) as folder, FileLock(Path(folder, ".lock")):
            yield Path(folder)

    def _new(self, path: str) -> str:
        full = f"{self._root}/{path}"
        self._fs.makedirs(full.rpartition("/")[0], exist_ok=True)
        return full


def search_folder(search_id: str) -> str:
    return f"searches/{search_id}"


def model_file(folder: str, rank: int | None = None) -> str:
    return f"{folder}/model.zip" if rank is None else f"{folder}/finalist-{rank}.zip"


def predictions_file(folder: str) -> str:
    return f"{folder}/predictions.parquet"
