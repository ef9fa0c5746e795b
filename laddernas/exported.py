"""An exported model as Python users get it: it reads files and tables as a search does."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from laddernas.settings import Settings
from laddernas.sources import Source
from laddernas.training.model import Model

if TYPE_CHECKING:
    import pandas as pd
    import pyarrow as pa

    from laddernas.source_types import Edges, GraphData


class ExportedModel(Model):
    def predict(self, data: GraphData, edges: Edges = (), **options: Any) -> pd.DataFrame:
        """Predict on files, tables or a PyG `Data` that are laid out as the searched graph was.

        `edges` is an edge table, a list of them, or a dict of them by relation. Returns the columns
        id, prediction, and a probability for each class.
        """
        return self.predict_source(Source.of(data, edges, options), Settings.read()).to_pandas()

    def predict_source(self, source: Source, settings: Settings) -> pa.Table:
        graph, _ = source.load(settings, like=self.schema)
        return self.predict_graph(graph)
