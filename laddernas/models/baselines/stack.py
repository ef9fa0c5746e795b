"""Layers one after another, and the layer of an MLP."""

from collections.abc import Callable, Sequence

from torch import Tensor, nn

from laddernas.models.layers import Dropout, Features, Linear
from laddernas.models.links import Links


class Stack(nn.Module):
    """`layers`, with an activation and dropout between them. The last one gives the logits.

    Shapes: x (nodes, in_channels), dense or sparse -> logits (nodes, out_channels).
    """

    def __init__(
        self,
        layers: Sequence[nn.Module],
        dropout: float = 0.0,
        activation: Callable[[Tensor], Tensor] = Tensor.relu,
    ) -> None:
        super().__init__()
        self.layers, self.activation = nn.ModuleList(layers), activation
        self.dropout = Dropout(dropout)

    def forward(self, x: Features, links: Links) -> Tensor:
        first, *others = self.layers
        h = first(self.dropout.of_input(x), links)
        for layer in others:
            h = layer(self.dropout(self.activation(h)), links)
        return h


class Dense(nn.Module):
    """x W + b: a layer that ignores the graph."""

    def __init__(self, in_channels: int, out_channels: int) -> None:
        super().__init__()
        self.linear = Linear(in_channels, out_channels)

    def forward(self, x: Features, links: Links) -> Tensor:
        return self.linear(x)
