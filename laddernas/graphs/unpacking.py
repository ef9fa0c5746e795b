"""Compressed files and zips, unpacked into a scratch folder under one budget of bytes."""

import bz2
import gzip
import lzma
import tempfile
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from laddernas.errors import InputError
from laddernas.graphs import limits
from laddernas.graphs.reading import refusing

OPENERS: dict[str, Callable[[Path], Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}


class Unpacker:
    """What comes out of an archive counts against the outermost file, so nesting gains nothing."""

    def __init__(self, scratch: Path) -> None:
        self.scratch, self.packed, self.unpacked = scratch, 0, 0

    def file(self, path: Path) -> Path:
        """A plain file: `path` itself, or what it holds, under its name less the last suffix."""
        opener = OPENERS.get(path.suffix.lower())
        if opener is None:
            return path
        plain = self._folder_for(path) / path.stem
        with refusing(f"{path.name} cannot be unpacked"), opener(path) as packed:
            with plain.open("wb") as out:
                while block := packed.read(1 << 22):
                    self._spend(path, len(block))
                    out.write(block)
            return plain

    def zip(self, path: Path) -> Path:
        folder = self._folder_for(path)
        with refusing(f"{path.name} is not a readable zip"), zipfile.ZipFile(path) as archive:
            self._spend(path, unpacked_size(archive, path.name))
            # zipfile keeps members inside the folder, makes no links, and stops at the stated size.
            archive.extractall(folder)
        return folder

    def _folder_for(self, path: Path) -> Path:
        if self.scratch not in path.parents[1:]:  # not itself unpacked here
            self.packed += path.stat().st_size
        return Path(tempfile.mkdtemp(dir=self.scratch))

    def _spend(self, path: Path, size: int) -> None:
        self.unpacked += size
        limits.check_unpacked(path.name, self.packed, self.unpacked)


def unpacked_size(archive: zipfile.ZipFile, name: str) -> int:
    """Refuses an archive that cannot be unpacked within that size."""
    members = archive.infolist()
    limits.check(len(members), limits.FILES, f"files in {name}")
    for member in members:
        limits.check(member.filename.count("/"), limits.FOLDER_DEPTH, f"nested folders in {name}")
        # With any other method, zipfile unpacks a whole block before it looks at the stated size.
        if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise InputError(f"{name} must be packed with Deflate, the usual method of a zip.")
    return sum(member.file_size for member in members)
