"""A browser trades the token for a cookie that scripts cannot read."""

import hashlib
import hmac
import secrets
from typing import Any

from fastapi import APIRouter, HTTPException, Request, Response
from itsdangerous import BadSignature, TimestampSigner
from pydantic import BaseModel

LIFETIME_SECONDS = 7 * 24 * 3600
CHALLENGE = {"WWW-Authenticate": "Bearer"}

router = APIRouter(prefix="/v1")


class Sessions:
    """Cookies are signed with the token, so they outlast a restart but not a change of token."""

    def __init__(self, token: str) -> None:
        self._token = token
        self._signer = TimestampSigner(token, "laddernas session", digest_method=hashlib.sha256)
        self._ended: set[bytes] = set()

    def is_token(self, text: str) -> bool:
        return text.isascii() and hmac.compare_digest(text, self._token)

    def begin(self) -> str:
        return self._signer.sign(secrets.token_hex(16)).decode()

    def of(self, request: Request) -> bytes | None:
        """The id of the request's session, if it has a good one."""
        cookie = request.cookies.get(_cookie(request)["key"], "")
        try:
            session = self._signer.unsign(cookie, LIFETIME_SECONDS)
        except BadSignature:
            return None
        return None if session in self._ended else session

    def end(self, request: Request) -> None:
        if session := self.of(request):
            self._ended.add(session)


class SignIn(BaseModel):
    token: str


@router.post("/session", status_code=204)
async def sign_in(body: SignIn, request: Request, response: Response) -> None:
    """Trade the token for a cookie. A server without a token sets none."""
    if sessions := request.app.state.sessions:
        if not sessions.is_token(body.token):
            raise HTTPException(401, "That is not this server's token.", CHALLENGE)
        response.set_cookie(value=sessions.begin(), max_age=LIFETIME_SECONDS, **_cookie(request))


@router.delete("/session", status_code=204)
async def sign_out(request: Request, response: Response) -> None:
    if sessions := request.app.state.sessions:
        sessions.end(request)
    response.delete_cookie(**_cookie(request))


def _cookie(request: Request) -> dict[str, Any]:
    # Browsers share cookies among a host's ports, so each server needs a name of its own.
    host = hashlib.sha256(request.headers.get("host", "").encode()).hexdigest()[:8]
    # Behind a proxy that ends TLS, only the Origin tells.
    https = request.scope["scheme"] == "https" or request.headers.get("origin", "")[:6] == "https:"
    return {"key": f"laddernas-{host}", "httponly": True, "samesite": "strict", "secure": https}
