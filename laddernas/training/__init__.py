"""Hop features, trainers, metrics and the trained model. Knows nothing of the service."""
