"""An exported model as Python users get it: it reads files and tables as a search does."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from laddernas.settings import Settings
from laddernas.sources import Source
from laddernas.training.model import Model

if TYPE_CHECKING:
    import pandas as pd

    from laddernas.client.inputs import Edges, GraphData


class ExportedModel(Model):
    def predict(self, data: GraphData, edges: Edges = (), **options: Any) -> pd.DataFrame:
        """Predict on files, tables or a PyG `Data` that are laid out as the searched graph was.

        `edges` is an edge table, a list of them, or a dict of them by relation. Returns the columns
        id, prediction, and a probability for each class.
        """
        graph, _ = Source.of(data, edges, options).load(Settings(), like=self.schema)
        return self.predict_graph(graph).to_pandas()
