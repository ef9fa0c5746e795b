"""What a graph may be given as. For type checkers only: importing this loads torch and pandas."""

from collections.abc import Mapping, Sequence
from os import PathLike
from typing import TypeAlias

import pandas as pd
import pyarrow as pa
from torch_geometric.data import Data

Table: TypeAlias = str | PathLike[str] | pd.DataFrame | pa.Table
GraphData: TypeAlias = Table | Data  # text may also name a data set
Edges: TypeAlias = Table | Sequence[Table | tuple[str, Table]] | Mapping[str, Table]
