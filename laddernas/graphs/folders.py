"""Which files of a folder make the graph."""

from itertools import islice
from pathlib import Path

from laddernas.errors import InputError
from laddernas.graphs import graph_files, limits
from laddernas.graphs.report import listed
from laddernas.graphs.tables import names
from laddernas.graphs.unpacking import OPENERS

GRAPHS = (".npz", *graph_files.SUFFIXES)
TABLES = (".csv", ".tsv", ".tab", ".txt", ".parquet", ".gzip", ".pq", ".edgelist", ".edges",
          ".nodes", ".content", ".cites")  # fmt: skip
EDGES = {"edge", "edgelist", "link", "rel", "relation", "relationship", "cite", "citation"}
NODES = {"node", "nodelist", "vertice", "vertex", "content", "label", "target", "feature"}
PROSE = {"readme", "license", "licence", "copyright", "release", "note", "prediction"}


def files(folder: Path) -> list[Path]:
    """Without hidden files, and what macOS adds to a zip."""
    found = list(islice(folder.rglob("*"), limits.FILES + 1))
    limits.check(len(found), limits.FILES, f"files in {folder.name}")
    return sorted(
        path
        for path in found
        if path.is_file()
        and not any(part.startswith((".", "__MACOSX")) for part in path.relative_to(folder).parts)
    )


def plain_name(path: Path) -> Path:
    return Path(path.stem if path.suffix.lower() in OPENERS else path.name)


def choose(title: str, paths: list[Path], edges_given: bool) -> tuple[Path, list[Path]]:
    """One graph file, or a node table and its edge tables."""
    about = {path: names.subjects(plain_name(path).name) for path in paths}
    graphs = [path for path in paths if plain_name(path).suffix.lower() in GRAPHS]
    tables = [p for p in paths if plain_name(p).suffix.lower() in TABLES and not about[p] & PROSE]
    if len(graphs + tables) == 1:
        return (graphs + tables)[0], []
    rest = [path for path in tables if not about[path] & EDGES]
    if len(rest) > 1:  # movies.csv beside movie_actor.csv: the others' names extend its name
        stems = {path: names.subjects(plain_name(path).stem) for path in rest}
        others = {path: [p for p in rest if p != path] for path in rest}
        rest = [
            path
            for path in rest
            if all(stems[path] < stems[p] and not about[p] & NODES for p in others[path])
        ] or rest
    if len(rest) == 1 and not graphs:
        return rest[0], [] if edges_given else [path for path in tables if path != rest[0]]
    if not graphs + tables:
        raise InputError(f"{title} holds no graph file, no tables and no OGB or Planetoid files.")
    raise InputError(
        f"Which files of {title} make the graph? Give one graph file, or a node table with "
        f"--edges FILE. The choices: {listed([path.name for path in graphs + tables], 30)}."
    )
