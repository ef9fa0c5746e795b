"""Node and edge tables, as people save them, to a `Graph`."""
