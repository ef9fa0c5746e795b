"""Files and named data sets in, a `Graph` out. Knows nothing of the service."""
