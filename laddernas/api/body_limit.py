"""How much a request may carry. An upload goes to disk, but any other body is held in memory."""

import re

from fastapi import HTTPException
from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

MAX_JSON_BYTES = 1 << 16
_UPLOAD_PATH = re.compile(r"/v1/(datasets|columns|searches/[^/]+/predictions)")


class BodyLimit:
    """Starlette's own limit is one for all routes, and its refusal is not JSON."""

    def __init__(self, app: ASGIApp, max_upload_bytes: int) -> None:
        self._app, self._max_upload_bytes = app, max_upload_bytes

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        limit, setting = MAX_JSON_BYTES, ""
        if _UPLOAD_PATH.fullmatch(scope["path"]):
            limit, setting = self._max_upload_bytes, " (LADDERNAS_MAX_UPLOAD_BYTES)"
        announced, seen = int(Headers(scope=scope).get("content-length", 0)), 0

        async def receive_within_limit() -> Message:
            nonlocal seen
            if announced <= limit:
                message = await receive()
                seen += len(message.get("body", b""))
                if seen <= limit:
                    return message
            raise HTTPException(413, f"The request is larger than {limit:,} bytes{setting}.")

        await self._app(scope, receive_within_limit, send)
