"""Files that are small and claim much, or that point at other files."""

import gzip
import io
import json
import pickle
import stat
import subprocess
import sys
import zipfile

import numpy as np
import pyarrow as pa
import pytest
from pyarrow import parquet

from laddernas.errors import InputError
from laddernas.graphs import limits
from laddernas.graphs import load as loading
from tests.graphs.helpers import load, saved, zipped

NODES = "id,a,label\n" + "".join(f"n{at},{at % 7},{at % 2}\n" for at in range(30))
EDGES = "source,target\nn1,n2\nn2,n3\n"
ARRAYS = {"y": np.arange(30) % 2, "edge_index": np.array([[0, 1], [1, 2]])}
SECRET = "what-the-server-holds"

# Loads each graph with 1 GiB more than the imports took, and prints the refusals.
UNDER_A_CAP = """
import json, resource, sys
from pathlib import Path
import pandas, psutil, pyarrow.parquet
from laddernas.errors import InputError
from laddernas.graphs.load import load

folder = Path(sys.argv[1])
load(folder / "nodes.csv", [(None, folder / "edges.csv")])
cap = psutil.Process().memory_info().data + (1 << 30)
resource.setrlimit(resource.RLIMIT_DATA, (cap, cap))
refusals = {}
for path in folder.glob("claims/*"):
    try:
        load(path, [(None, folder / "edges.csv")] * (path.suffix in (".csv", ".parquet")))
    except InputError as error:
        refusals[path.name] = str(error)
print(json.dumps(refusals))
"""


def npz(**arrays):
    np.savez_compressed(file := io.BytesIO(), **ARRAYS | arrays)
    return file.getvalue()


def header_alone(name, descr, shape):
    header = {"descr": descr, "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(file := io.BytesIO(), header)
    return zipped({f"{name}.npy": file.getvalue()})


def as_parquet(column):
    parquet.write_table(pa.table({"id": column}), file := io.BytesIO(), store_schema=False)
    return file.getvalue()


def graphml(inside, doctype=""):
    return f'{doctype}<graphml xmlns="http://graphml.graphdrawing.org/xmlns">{inside}</graphml>'


def claims():
    """{filename: (content, what the refusal says)}"""
    no_cells = {"x_data": np.zeros(0), "x_indices": np.zeros(0), "x_indptr": np.zeros(31)}
    many = np.arange(6 * (limits.CLASSES + 1))
    shared = pa.DictionaryArray.from_arrays(np.zeros(100_000, np.int8), ["x" * 100_000])
    entities = "".join(f'<!ENTITY e{at + 1} "{f"&e{at};" * 10}">' for at in range(12))
    laughs = f'<!DOCTYPE graphml [<!ENTITY e0 "ha">{entities}]>'
    default = f"<default>{'x' * 100_000}</default>"
    key = f'<key id="a" for="node" attr.name="a" attr.type="string">{default}</key>'
    bare = "".join(f'<node id="{at}"/>' for at in range(20_000))
    own_keys = "".join(f"node [ id {at} key{at} 1 ]\n" for at in range(7_000))
    wide = [" ".join(f"{row}{at}" for at in range(1_000)) + "\n" for row in ["c"] + ["1"] * 210]
    ragged = "".join(wide) + "1\n" * 300_000
    ogb = {"edge.csv": "0,1\n", "node-label.csv": "0\n1\n", "num-node-list.csv": f"{10**11}\n"}
    return {
        "edges.npz": (header_alone("edge_index", "<i8", (2, 10**10)), "claims the shape"),
        "names.npz": (header_alone("class_names", "|V0", (10**11,)), "claims the shape"),
        "nodes.npz": (npz(x=np.zeros((10**11, 0))), "Too many nodes"),
        "rows.npz": (npz(x=np.zeros((limits.NODES, 0))), "y has the shape"),
        "features.npz": (npz(x_shape=[30, 10**11], **no_cells), "Too many features"),
        "edge-features.npz": (
            npz(edge_index=np.zeros((2, 0)), edge_attr=np.zeros((0, 10**11))),
            "Too many features",
        ),
        "classes.npz": (npz(y=many // 6), "Too many classes"),
        "relations.npz": (
            npz(**{f"edge_index_{at}": [[0], [1]] for at in range(limits.RELATIONS)}),
            "Too many relations",
        ),
        "zeros.csv.gz": (gzip.compress(bytes(1 << 24)) * 200, "zip bomb"),
        "bzip2.zip": (zipped({"nodes.csv": NODES}, zipfile.ZIP_BZIP2), "Deflate"),
        "files.zip": (zipped(dict.fromkeys(map(str, range(10_001)), "")), "Too many files"),
        "deep.zip": (zipped({"a/" * 1_500 + "nodes.csv": NODES}), "Too many nested folders"),
        "ogb.zip": (zipped(ogb), "a row for each"),
        "shared.parquet": (as_parquet(shared), "zip bomb"),
        "lists.parquet": (as_parquet(pa.ListArray.from_arrays([0, 100_000], shared)), "zip bomb"),
        "entities.graphml": (graphml("<graph>&e12;</graph>", laughs), "amplification"),
        "default.graphml": (graphml(f"{key}<graph>{bare}</graph>"), "zip bomb"),
        "keys.gml": (f"graph [ {own_keys} ]", "zip bomb"),
        "short-rows.csv": (ragged.replace(" ", ","), "zip bomb"),
        "short-spaced-rows.csv": (ragged.replace(" ", "  "), "zip bomb"),
    }


@pytest.mark.skipif(sys.platform != "linux", reason="needs a limit on a process's memory")
def test_small_files_that_claim_much_are_refused_under_a_memory_cap(tmp_path):
    saved(tmp_path, "nodes.csv", NODES)
    saved(tmp_path, "edges.csv", EDGES)
    (tmp_path / "claims").mkdir()
    cases = claims()
    for name, (content, _) in cases.items():
        assert saved(tmp_path / "claims", name, content).stat().st_size < 4 << 20
    command = [sys.executable, "-c", UNDER_A_CAP, tmp_path]
    refusals = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
    wrong = {
        name: refusals.get(name)
        for name, (_, cause) in cases.items()
        if cause not in refusals.get(name, "")
    }
    assert not wrong


def test_edges_past_the_limit_are_refused_from_tables_and_arrays(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "EDGES", 1)
    tables = [saved(tmp_path, "nodes.csv", NODES), saved(tmp_path, "edges.csv", EDGES)]
    for files in (tables, [saved(tmp_path, "graph.npz", npz())]):
        with pytest.raises(InputError, match=r"Too many edges in .*: 2, and the limit is 1"):
            load(*files)


def test_no_pickle_is_opened(tmp_path):
    class Marking:
        def __reduce__(self):
            return (tmp_path / "unpickled").touch, ()

    content = pickle.dumps(Marking())
    edges = saved(tmp_path, "edges.csv", EDGES)
    files = {f"graph.{suffix}": content for suffix in ("npz", "npy", "pt", "pth", "pkl", "csv")}
    files["objects.npz"] = npz(x=np.array([Marking()]))
    files["planetoid.zip"] = zipped({"ind.cora.x": content})
    files["ogb.zip"] = zipped({"processed/data.pt": content})
    for name, held in files.items():
        with pytest.raises(InputError):
            load(saved(tmp_path, name, held), edges)
    assert not (tmp_path / "unpickled").exists()
    with pytest.raises(InputError, match="no upload is unpickled"):
        loading.load(tmp_path / "planetoid.zip", uploaded=True)


def test_a_link_in_a_zip_is_not_followed(tmp_path):
    link = zipfile.ZipInfo("nodes.csv")
    link.external_attr = (stat.S_IFLNK | 0o777) << 16
    content = zipped({link: str(saved(tmp_path, "nodes.csv", NODES)), "edges.csv": EDGES})
    with pytest.raises(InputError, match=r"nodes\.csv"):
        load(saved(tmp_path, "graph.zip", content))


@pytest.mark.parametrize("suffix", ["graphml", "gexf"])
def test_an_entity_that_names_a_file_is_not_read(tmp_path, suffix):
    doctype = f'<!DOCTYPE a [<!ENTITY e SYSTEM "{saved(tmp_path, "secret", SECRET).as_uri()}">]>'
    with pytest.raises(InputError, match="undefined entity") as refusal:
        load(saved(tmp_path, f"a.{suffix}", graphml("<graph>&e;</graph>", doctype)))
    assert SECRET not in str(refusal.value)


def test_text_that_is_not_unicode_is_refused(tmp_path):
    files = {"a.npz": npz(class_names=["\ud800", "b"]), "a.gml": 'graph [node [id 1 a "&#55296;"]]'}
    for name, content in files.items():
        with pytest.raises(InputError, match="not valid Unicode"):
            load(saved(tmp_path, name, content))
