"""How to read a graph: the same names in the CLI, the API and Python."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

FOR_ARRAYS = {"positive", "split", "split_seed", "directed"}  # the others are for tables


class LoadOptions(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True)

    id: str | None = Field(None, description="The column of node ids that the edges refer to.")
    label: str | None = Field(None, description="The column to predict. Blank means unlabelled.")
    positive: str | None = Field(None, description="Of two classes, the positive. Default: rarer.")
    unlabelled: list[str] = Field([], description="Labels that mean no label, besides a blank.")
    exclude: list[str] = Field([], description="Columns to leave out.")
    numbers: list[str] = Field([], description="Columns to read as numbers.")
    categories: list[str] = Field([], description="Columns to read as categories.")
    text: list[str] = Field([], description="Columns to read as free text.")
    graph_column: str | None = Field(None, description="Which of many small graphs a node is in.")

    split: int = Field(0, ge=0, description="Which of several stored splits to use.")
    split_seed: int = Field(0, ge=0, lt=2**63, description="Seed of a drawn split.")
    split_column: str | None = Field(None, description="A column of train, validation and test.")
    split_date: str | None = Field(None, description="Split by this column of dates or years.")
    validation_from: str | None = Field(None, description="First date of the validation period.")
    test_from: str | None = Field(None, description="First date of the test period.")

    edge_source: str | None = Field(None, description="The edge tables' column of sources.")
    edge_target: str | None = Field(None, description="The edge tables' column of targets.")
    edge_weight: str | None = Field(None, description="The edge tables' column of weights.")
    edge_type: str | None = Field(None, description="The edge tables' column of types.")
    edge_date: str | None = Field(None, description="The edge tables' column of dates.")
    directed: bool | None = Field(None, description="Whether edges have a direction.")
    meta_path: list[str] = Field([], description="Edge tables that link nodes to other things.")
    node_edges: list[str] = Field([], description="Edge tables that link nodes to nodes.")

    header: bool | None = Field(None, description="Whether the node table has a header row.")
    encoding: str = Field("utf-8", description="The encoding of text files, such as cp1252.")
    decimal: Literal[".", ","] | None = Field(None, description="The decimal mark of numbers.")
    date_format: str | None = Field(None, description="How dates are written, such as %d/%m/%Y.")
