import csv
import io
import json

import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from laddernas.predictions import encode, from_parquet


def table_of(text):
    return pa.table([pa.array([text]), pa.array([0.25])], names=["id", f"{text}_p"])


def cells(table):
    content, escaped = encode(table, "csv")
    return list(csv.reader(io.StringIO(content.decode(), newline=""))), escaped


@pytest.mark.parametrize("text", ["=1+1", "@SUM(A1)", "-2+3", "+A1", "\tx", " =1", "-5\n=1"])
def test_formulas_are_escaped_in_cells_and_headers(text):
    assert cells(table_of(text)) == ([["id", f"'{text}_p"], [f"'{text}", "0.25"]], 2)


@pytest.mark.parametrize("text", ["-5", "+4479", "-1.5e-3", "007", "a=b", 'say "hi", twice'])
def test_numbers_and_plain_text_are_left_alone(text):
    assert cells(pa.table({"id": [text]})) == ([["id"], [text]], 0)


@given(st.text(st.sampled_from("=+-@'\",;\t\r\n 1eé\\"), max_size=6))
@settings(derandomize=True, deadline=None, max_examples=100)
def test_parquet_and_json_are_exact_and_csv_adds_at_most_an_apostrophe(text):
    table = table_of(text)
    assert from_parquet(encode(table, "parquet")[0]) == table
    assert json.loads(encode(table, "json")[0]) == table.to_pylist()
    assert cells(table)[0][1][0] in (text, f"'{text}")


def test_with_a_split_by_date_the_export_gives_the_searchs_predictions(reference, tables):
    client, _ = reference
    nodes = pd.read_csv(tables / "nodes.csv", dtype={"id": str})
    edges = pd.read_csv(tables / "edges.csv", dtype=str)
    nodes["joined"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(nodes.index, "D")
    edges["date"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(edges.index % 300, "D")
    search = client.search(nodes, edges, split_date="joined", candidates=2, seeds=1)
    exported = client.model(search).predict(nodes, edges)
    pd.testing.assert_frame_equal(exported, client.predict(search), atol=1e-5)
