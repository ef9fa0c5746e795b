"""The networks, as plain torch modules, and the candidates that describe them."""
