"""The first layer of a deep network."""

from torch import Tensor, nn

from laddernas.models.layers import Dropout, Features, Linear
from laddernas.models.links import Links


class Encoder(nn.Module):
    """x W + b, plus a term in each node's log degree, and one in its label, where asked for.

    Means, attention and normalised gates cannot count a node's neighbours; the degree tells them.
    `labels` is one-hot for the nodes whose label the network may see, and zero for the others
    (Shi et al., "Masked Label Prediction", 2021).

    Shapes: x (nodes, in_channels), labels (nodes, label_channels) -> (nodes, out_channels).
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        degree: bool = False,
        label_channels: int = 0,
        dropout: float = 0.0,
    ) -> None:
        super().__init__()
        self.dropout = Dropout(dropout)
        self.features = Linear(in_channels, out_channels)
        self.labels = Linear(label_channels, out_channels, bias=False) if label_channels else None
        self.degree = (
            nn.Sequential(nn.BatchNorm1d(1, affine=False), Linear(1, out_channels, bias=False))
            if degree
            else None
        )

    def forward(self, x: Features, links: Links, labels: Tensor | None = None) -> Tensor:
        h = self.features(self.dropout.of_input(x))
        if self.degree is not None:
            h = h + self.degree(links.adjacency("mean").degree.log1p()[:, None])
        return h if self.labels is None else h + self.labels(labels)
