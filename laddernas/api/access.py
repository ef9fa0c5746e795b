"""Who may ask: whoever has the token or, with none set, programs on this machine."""

import ipaddress
from urllib.parse import urlsplit

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from laddernas.api.sessions import CHALLENGE, Sessions

_PUBLIC = ("/", "/health", "/ready")
_HEADERS = {
    "Cache-Control": "no-cache",  # so that an upgrade never mixes old scripts and new
    "Content-Security-Policy": (
        "default-src 'self'; img-src 'self' data:; base-uri 'none'; form-action 'self'; "
        "frame-ancestors 'none'"
    ),
    "X-Frame-Options": "DENY",
    "X-Content-Type-Options": "nosniff",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
}


def is_loopback(host: str | None) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host or "").is_loopback
    except ValueError:
        return False


class Access:
    """Middleware, so that a stranger's upload is refused before it is read."""

    def __init__(self, app: ASGIApp, sessions: Sessions | None) -> None:
        self._app, self._sessions = app, sessions

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_secured(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in _HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        refusal = self._refusal(Request(scope)) if scope["type"] == "http" else None
        await (refusal or self._app)(scope, receive, send_secured)

    def _refusal(self, request: Request) -> JSONResponse | None:
        path = request.scope["path"]
        public = path in _PUBLIC or path.startswith("/static/")
        if self._sessions:
            scheme, _, token = request.headers.get("authorization", "").partition(" ")
            if public or (scheme.lower() == "bearer" and self._sessions.is_token(token)):
                return None
            if path != "/v1/session" and not self._sessions.of(request):
                detail = "This server needs its LADDERNAS_TOKEN, sent as `Authorization: Bearer`."
                return JSONResponse({"detail": detail}, 401, CHALLENGE)
        elif not _names_loopback(request.headers.get("host", "")):  # as after DNS rebinding
            detail = "Without LADDERNAS_TOKEN, the Host header must name this machine's loopback."
            return JSONResponse({"detail": detail}, 403)
        if _is_foreign(request, may_be_linked=public):
            return JSONResponse({"detail": "Requests from another Origin are refused."}, 403)
        return None


def _is_foreign(request: Request, may_be_linked: bool) -> bool:
    """Whether another site's page asks. SameSite does not keep out other ports of this host."""
    host = request.headers.get("host", "")
    if request.headers.get("origin") not in (None, f"http://{host}", f"https://{host}"):
        return True
    # Links and images send no Origin.
    site = request.headers.get("sec-fetch-site")
    return not may_be_linked and site in ("same-site", "cross-site")


def _names_loopback(host_header: str) -> bool:
    try:
        return is_loopback(urlsplit(f"//{host_header}").hostname)
    except ValueError:
        return False
