"""Spaces, strategies, the plan of a search and the coordinator that runs it."""
