"""Files as people save them."""

import gzip
import re
import shutil
import zipfile

import numpy as np
import pytest

from laddernas.errors import InputError
from laddernas.graphs import limits
from laddernas.graphs import load as loading
from tests.graphs.helpers import customers, edge_weights, essence, load, saved

NODES, EDGES = (table.to_csv(index=False) for table in customers())

SAVED_AS = {
    "bom and crlf": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "cr": lambda text: text.replace("\n", "\r"),
    "empty rows": lambda text: "\n" + text.replace("\n", "\n\n,,\n  \n", 5) + "\n\n",
    "spaces": lambda text: re.sub(r'("[^"]*")|,', lambda m: m[1] or ", ", text),
    "capitals": lambda text: text[: text.index("\n")].upper() + text[text.index("\n") :],
    "title": lambda text: "Customer export, May\n\n" + text,
    "padded title": lambda text: "Export" + "," * text[: text.index("\n")].count(",") + "\n" + text,
    "comments": lambda text: "# made today\n# by a script\n" + text + "# end\n",
    "commented header": lambda text: "# " + text,
    "trailing commas": lambda text: text.replace("\n", ",,\n"),
    "short rows": lambda text: text.replace(",\n", "\n"),
    "joined files": lambda text: text + text[: text.index("\n")],
    "sep line": lambda text: "sep=,\n" + text,
}


def from_text(folder, nodes=NODES, edges=EDGES, **options):
    return load(saved(folder, "nodes.csv", nodes), saved(folder, "edges.csv", edges), **options)


@pytest.mark.parametrize("change", SAVED_AS.values(), ids=SAVED_AS)
def test_a_file_saved_another_way_gives_the_same_graph(tmp_path, change):
    clean = essence(from_text(tmp_path)[0])
    assert essence(from_text(tmp_path, change(NODES), change(EDGES))[0]) == clean


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_is_asked_for_and_then_read(tmp_path, encoding):
    files = NODES.encode(encoding), EDGES.encode(encoding)
    with pytest.raises(InputError, match="--encoding"):
        from_text(tmp_path, *files)
    assert essence(from_text(tmp_path, *files, encoding=encoding)[0]) == essence(
        from_text(tmp_path)[0]
    )


@pytest.mark.parametrize(
    ("nodes", "edges", "message"),
    [
        ("", EDGES, "nodes.csv has no rows"),
        (NODES, "source,target\n", "edges.csv has no rows"),
        (NODES, "source,target\n0001,\n", "name a blank id"),
        (NODES, "0001\n0004\n", "needs two columns"),
        (NODES + "9,1,2,3,4,5,6,7,8,9\n", EDGES, "more than 8 cells"),
        (NODES + "0001,1,2,Oslo,True,,,stay\n", EDGES, "'0001' is in two rows"),
        (NODES + ",1,2,Oslo,True,,,stay\n", EDGES, "row 61 of nodes.csv has no 'id'"),
        (NODES.replace("age", "city"), EDGES, "two columns named 'city'"),
        (NODES, EDGES.replace("\n0", '\n"0', 1), "quote in edges.csv is not closed"),
        (NODES, EDGES + "0001,0004,-2\n", "--exclude weight"),
        (NODES, EDGES.replace("0", "x"), "wrong id column"),
        (b"\x89PNG\r\n\x1a\n\x00", EDGES, "not utf-8 text"),
        (b"PAR1 and no more", EDGES, "cannot be read"),
    ],
    ids=range(13),
)
def test_a_bad_file_is_refused_with_its_cause(tmp_path, nodes, edges, message):
    with pytest.raises(InputError, match=message):
        from_text(tmp_path, nodes, edges)


@pytest.mark.parametrize(
    ("first", "row"),
    [
        ("first 0.5 a", "{} 0.{} {}"),
        ("first,unknown,0.5,a", "{0},{1},0.{1},{2}"),
        ("first\ta", "n{0}\t{2}"),
        ("first\trare", "n{0}\t{2}"),
        ("first,", "n{0},{2}"),
        ("  first   1.5   a", "{:>7}   0.{:<3} {}"),
    ],
)
def test_a_first_row_of_data_is_not_taken_for_a_header(tmp_path, first, row):
    rows = [row.format(at, at % 7, "ab"[at % 2]) for at in range(30)]
    ids = [re.split(r"[\s,]+", line.strip())[0] for line in rows]
    graph, _ = from_text(
        tmp_path, "\n".join([first, *rows]), f"first {ids[1]}\n{ids[1]} {ids[2]}\n"
    )
    assert graph.ids.to_pylist() == ["first", *ids]
    assert len(edge_weights(graph)) == 2


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("person,team", "n{0},{2}"),
        ("person,2019,2020,team", "{0},{1},{1},{2}"),
        ("size team", "{} {} {}"),
    ],
)
def test_a_header_of_unusual_names_is_not_taken_for_data(tmp_path, header, row):
    rows = [row.format(at + 100, at % 7, "ab"[at % 2]) for at in range(30)]
    a, b = (re.split("[ ,]", line)[0] for line in rows[:2])
    graph, report = from_text(
        tmp_path, "\n".join([header, *rows]), f"payer,payee\n{a},{b}\n", label="team"
    )
    assert (graph.nodes, report.facts.edges) == (30, 1)
    assert not any("unknown" in note for note in report.notes)


def test_quoted_prose_may_span_lines(tmp_path):
    prose = '"Dear all,\nwell, yes, no\nfine, then, bye\nme"'
    nodes = "id,label,note\n" + "".join(f"{at},{at % 2},{prose}\n" for at in range(20))
    assert from_text(tmp_path, nodes, "1,2\n")[0].nodes == 20


def test_commas_in_titles_and_decimals_do_not_outvote_semicolons(tmp_path):
    nodes = "Export, May\nOslo, Norway\nkunde;lohn;gruppe\n"
    nodes += "".join(f"k{at};{at % 7},5;{'ab'[at % 2]}\n" for at in range(20))
    graph, _ = from_text(tmp_path, nodes, "k1;k2\n", label="gruppe")
    assert (graph.nodes, graph.classes) == (20, ("a", "b"))
    assert graph.schema["encoders"][0]["mean"] == pytest.approx(3.35)


def test_row_names_as_r_writes_them_are_ids(tmp_path):
    nodes = '"age" "label"\n' + "".join(f'"n{at}" {at % 7} "{at % 2}"\n' for at in range(20))
    graph, _ = from_text(tmp_path, nodes, "n0 n1\n")
    assert (graph.nodes, graph.x.shape[1], list(edge_weights(graph))) == (20, 1, [("n0", "n1")])


def test_gml_may_have_accents_repeats_and_a_layout(tmp_path):
    nodes = "".join(f'node [ id {at} value "{"äb"[at % 2]}"\n _pos "0, 1"\n]' for at in range(9))
    edges = "edge [ source 0 target 1 value 2 ]" * 2
    graph, _ = load(saved(tmp_path, "a.gml", f"graph [ {nodes} {edges} ]"))
    assert (graph.classes, edge_weights(graph)) == (("b", "ä"), {("0", "1"): 4})


def test_snap_comments_and_pandas_column_numbers_are_not_edges(tmp_path):
    nodes = "id,label\n" + "".join(f"{at},{at % 2}\n" for at in range(20))
    for edges in ("# Nodes: 20\n# FromNodeId\tToNodeId\n5\t6\n7\t8\n", ",0,1\n0,5,6\n1,7,8\n"):
        assert set(edge_weights(from_text(tmp_path, nodes, edges)[0])) == {("5", "6"), ("7", "8")}


def test_a_folder_and_its_zip_equal_their_files(tmp_path):
    (folder := tmp_path / "export").mkdir()
    clean = essence(from_text(folder)[0])
    for aside in ("README.txt", "._nodes.csv"):
        saved(folder, aside, "not a table")
    assert essence(load(folder)[0]) == clean
    assert essence(load(shutil.make_archive(str(folder), "zip", tmp_path, "export"))[0]) == clean
    saved(folder, "older.csv", NODES)
    with pytest.raises(InputError, match=r"choices: edges.csv, nodes.csv, older.csv"):
        load(folder)


def test_a_zip_writes_nothing_outside_its_scratch_folder(tmp_path):
    with zipfile.ZipFile(tmp_path / "graph.zip", "w") as archive:
        archive.writestr(f"../../../..{tmp_path}/nodes.csv", NODES)
        archive.writestr(zipfile.ZipInfo(f"{tmp_path}/edges.csv"), EDGES)
    assert load(tmp_path / "graph.zip")[0].nodes == 60
    assert [path.name for path in tmp_path.iterdir()] == ["graph.zip"]


def test_bombs_are_refused_even_when_nested(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "SUSPECT_BYTES", 1 << 20)
    zeros = b"0" * (8 << 20)
    with zipfile.ZipFile(tmp_path / "flat.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("nodes.csv", zeros)
    with zipfile.ZipFile(tmp_path / "nested.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("nodes.csv.gz", gzip.compress(zeros, 1))
    np.savez_compressed(tmp_path / "zeros.npz", x=np.zeros(1 << 20))
    saved(tmp_path, "nodes.csv.gz", gzip.compress(zeros))
    for bomb in tmp_path.iterdir():
        with pytest.raises(InputError, match="zip bomb"):
            load(bomb)


@pytest.mark.parametrize("name", ["a.gml", "a.graphml", "a.gexf", "a.zip", "a.csv.gz", "a.xlsx"])
def test_a_damaged_or_foreign_file_is_refused(tmp_path, name):
    with pytest.raises(InputError, match=name):
        load(saved(tmp_path, name, "graph [ <x"), saved(tmp_path, "edges.csv", EDGES))


@pytest.mark.parametrize(
    ("source", "edges", "options", "counts"),
    [
        ("linqs", None, {}, {"nodes": 3312, "features": 3703, "classes": 6, "edges": 4536}),
        ("twitch", None, {"label": "mature"}, {"nodes": 7126, "edges": 35324, "features": 3}),
        ("airports", None, {}, {"nodes": 1190, "edges": 13599, "classes": 4, "features": 0}),
        (
            "gephi/political-books-nodes.csv",
            "gephi/political-books-edges.csv",
            {},
            {"nodes": 105, "edges": 441, "classes": 3},
        ),
        ("gephi/LesMiserables.gexf", None, {}, {"nodes": 77, "edges": 254}),
        ("gml/polblogs.gml", None, {}, {"nodes": 1490, "edges": 16715, "classes": 2}),
        ("gml/polbooks.gml", None, {}, {"nodes": 105, "edges": 441, "classes": 3}),
        ("parquet", None, {}, {"nodes": 2708, "edges": 5278, "features": 1433, "classes": 7}),
        ("wordnet", None, {}, {"nodes": 117659, "edges": 183789, "classes": 45}),
        ("ogb", None, {}, {"nodes": 2708, "train": 1462, "validation": 487, "test": 759}),
    ],
)
def test_real_files_load_with_their_published_counts(data_dir, source, edges, options, counts):
    files = data_dir / "files"
    _, report = load(files / source, *([files / edges] if edges else []), **options)
    assert report.facts.model_dump(include=set(counts)) == counts
    assert not report.warnings


def test_the_wrong_id_column_is_an_error_that_names_the_right_one(data_dir):
    with pytest.raises(InputError, match="give --id new_id"):
        load(data_dir / "files" / "twitch", id="id", label="mature")


def test_ogb_by_name_reads_the_folder_that_ogb_downloaded(data_dir, tmp_path):
    (tmp_path / "ogbn_arxiv").symlink_to(data_dir / "files" / "ogb")
    assert loading.load("ogbn-arxiv", downloads=tmp_path)[1].facts.train == 1462
