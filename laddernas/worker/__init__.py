"""Claim a batch, train it, report: under Celery, or embedded beside a coordinator."""
