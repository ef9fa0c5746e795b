"""Who may ask: whoever has the token or, with none set, programs on this machine."""

from __future__ import annotations

import hmac
import ipaddress
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send

_PUBLIC = ("/health", "/docs", "/openapi.json")


def is_loopback(host: str | None) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host or "").is_loopback
    except ValueError:
        return False


class Access:
    """Middleware, so that a stranger's upload is refused before it is read."""

    def __init__(self, app: ASGIApp, token: str | None) -> None:
        self._app, self._token = app, token

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        refusal = self._refusal(scope) if scope["type"] == "http" else None
        await (refusal or self._app)(scope, receive, send)

    def _refusal(self, scope: Scope) -> JSONResponse | None:
        headers = Headers(scope=scope)
        if self._token:
            scheme, _, token = headers.get("authorization", "").partition(" ")
            matches = hmac.compare_digest(token.encode(), self._token.encode())
            if (matches and scheme.lower() == "bearer") or scope["path"] in _PUBLIC:
                return None
            detail = "This server needs its LADDERNAS_TOKEN, sent as `Authorization: Bearer`."
            return JSONResponse({"detail": detail}, 401, {"WWW-Authenticate": "Bearer"})
        # A web page can reach loopback, under its own name (DNS rebinding) or from its own origin.
        host = headers.get("host", "")
        if not _names_loopback(host):
            detail = "Without LADDERNAS_TOKEN, the Host header must name this machine's loopback."
        elif headers.get("origin") not in (None, f"{scope['scheme']}://{host}"):
            detail = "Requests from another Origin are refused."
        else:
            return None
        return JSONResponse({"detail": detail}, 403)


def _names_loopback(host_header: str) -> bool:
    try:
        return is_loopback(urlsplit(f"//{host_header}").hostname)
    except ValueError:
        return False
