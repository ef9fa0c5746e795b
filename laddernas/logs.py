"""Logs of the long-running processes: a JSON object on each line of standard error."""

import logging

from pythonjsonlogger.json import JsonFormatter


def configure(part: str) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(
        JsonFormatter(
            ["levelname", "name", "process", "message"],
            rename_fields={"levelname": "level", "name": "logger", "process": "pid"},
            static_fields={"part": part},
            timestamp="time",
        )
    )
    logging.basicConfig(handlers=[handler], force=True)
    logging.getLogger("laddernas").setLevel(logging.INFO)
    logging.captureWarnings(True)
