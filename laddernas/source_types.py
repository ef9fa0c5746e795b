"""What a graph may be given as. For type checkers only: importing this loads torch and pandas."""

from collections.abc import Mapping, Sequence
from os import PathLike

import pandas as pd
import pyarrow as pa
from torch_geometric.data import Data

type Table = str | PathLike[str] | pd.DataFrame | pa.Table
type GraphData = Table | Data  # text may also name a data set
type Edges = Table | Sequence[Table | tuple[str, Table]] | Mapping[str, Table]
