"""Local copies of stored folders, within a bound. Any number of processes may share them."""

import os
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout


class Cache:
    """An entry is a folder, changed only under its lock. Its copy counts once it is `whole`."""

    def __init__(self, root: Path, most_bytes: int) -> None:
        self._root, self._most_bytes = root, most_bytes

    @contextmanager
    def held(
        self, name: str, size: Callable[[], int], fetch: Callable[[Path], object]
    ) -> Iterator[Path]:
        """The copy of this name, which nobody removes meanwhile."""
        entry = self._root / name
        self._root.mkdir(exist_ok=True)
        with self._lock(entry):
            if not (entry / "whole").exists():
                shutil.rmtree(entry, ignore_errors=True)  # what a killed process left
                self._trim(self._most_bytes - size(), entry)
                entry.mkdir()
                fetch(entry / "copy")
                (entry / "whole").touch()
            now = time.time()  # finer than the file system's own clock
            os.utime(entry, (now, now))
            yield entry / "copy"
        self._trim(self._most_bytes, entry)  # others may have fetched at the same time

    def _trim(self, most_bytes: int, keep: Path) -> None:
        """Remove the least recently used, but for those that are being fetched or opened."""
        found = []
        for entry in filter(Path.is_dir, self._root.iterdir()):
            with suppress(FileNotFoundError):  # another process is removing it
                size = sum(file.stat().st_size for file in entry.glob("copy/*"))
                found.append((entry.stat().st_mtime_ns, entry, size))
        total = sum(size for *_, size in found)
        for _, entry, size in sorted(found):
            if total > most_bytes and entry != keep:
                with suppress(Timeout), self._lock(entry).acquire(blocking=False):
                    (entry / "whole").unlink(missing_ok=True)
                    shutil.rmtree(entry, ignore_errors=True)
                    total -= size

    def _lock(self, entry: Path) -> FileLock:
        return FileLock(f"{entry}.lock")
