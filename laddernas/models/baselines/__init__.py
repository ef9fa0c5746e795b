"""The networks that ladders are compared with.

Each operator gives the outputs and gradients of the PyG layer that it names. They project before
they propagate and keep features sparse, where PyG's SAGEConv, SGConv and MixHopConv would propagate
every input column.
"""
