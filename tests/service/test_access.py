"""Who is let in, with a token and without."""

import pytest
from fastapi.testclient import TestClient

from laddernas.api import sessions
from laddernas.api.app import create_app
from laddernas.settings import Settings

TOKEN = "a-token-for-tests"
HERE = "http://127.0.0.1:8000"


def browser(home, token=TOKEN, url=HERE, **settings):
    return TestClient(create_app(Settings(home=home, token=token, **settings)), url)


def sign_in(http, token=TOKEN, **headers):
    return http.post("/v1/session", json={"token": token}, headers=headers)


def test_the_token_guards_every_route_but_health_static_files_and_signing_in(tmp_path):
    http = browser(tmp_path)
    paths = http.get("/openapi.json", headers={"authorization": f"Bearer {TOKEN}"}).json()["paths"]
    asked = [(method, path) for path in paths for method in paths[path]]
    asked += [("get", path) for path in ("/docs", "/openapi.json", "/metrics", "/staticky")]
    for header in ("", "Bearer", "Bearer wrong", f"Basic {TOKEN}", b"Bearer \xe9"):
        let_in = {
            path
            for method, path in asked
            if http.request(method, path, headers={"authorization": header}).status_code != 401
        }
        assert {"/health", "/v1/session"} <= let_in <= {"/", "/health", "/ready", "/v1/session"}
    assert http.get("/static/%2e%2e/v1/searches").status_code == 404


def test_a_cookie_stands_for_the_token_until_signing_out(tmp_path):
    http = browser(tmp_path)
    assert sign_in(http, "wrong é").status_code == 401
    assert not http.cookies
    cookie = sign_in(http).headers["set-cookie"]
    assert {"HttpOnly", "SameSite=strict"} <= set(cookie.split("; "))
    assert TOKEN not in cookie
    assert http.get("/v1/searches").status_code == 200
    assert http.delete("/v1/session").status_code == 204
    assert not http.cookies
    assert http.get("/v1/searches", headers={"cookie": cookie.split(";")[0]}).status_code == 401


def test_a_cookie_outlasts_a_restart_but_not_its_token_or_its_lifetime(tmp_path, monkeypatch):
    cookie = sign_in(browser(tmp_path)).headers["set-cookie"].split(";")[0]

    def status(cookie, token=TOKEN):
        return browser(tmp_path, token).get("/v1/searches", headers={"cookie": cookie}).status_code

    assert status(cookie) == 200
    assert status(cookie.replace("=", "=0", 1)) == status(cookie, "another-token") == 401
    monkeypatch.setattr(sessions, "LIFETIME_SECONDS", -1)
    assert status(cookie) == 401


def test_a_cookie_is_secure_over_https_also_behind_a_proxy(tmp_path):
    direct = sign_in(browser(tmp_path, url="https://127.0.0.1:8000"))
    proxied = sign_in(browser(tmp_path), origin="https://127.0.0.1:8000")
    assert "Secure" in direct.headers["set-cookie"]
    assert "Secure" in proxied.headers["set-cookie"]
    assert "Secure" not in sign_in(browser(tmp_path)).headers["set-cookie"]


@pytest.mark.parametrize("token", [TOKEN, None])
def test_pages_of_other_origins_are_refused(tmp_path, token):
    http = browser(tmp_path, token)
    assert sign_in(http).status_code == 204
    for foreign in (
        {"origin": "http://127.0.0.1:8001"},
        {"origin": "null"},
        {"sec-fetch-site": "same-site"},
        {"sec-fetch-site": "cross-site"},
    ):
        assert http.get("/v1/searches", headers=foreign).status_code == 403
        assert http.post("/v1/searches/any/cancel", headers=foreign).status_code == 403
        assert http.delete("/v1/session", headers=foreign).status_code == 403
    own = {"origin": HERE, "sec-fetch-site": "same-origin"}
    assert http.get("/v1/searches", headers=own).status_code == 200
    assert http.get("/health", headers={"sec-fetch-site": "cross-site"}).status_code == 200


def test_answers_and_refusals_carry_the_security_headers(tmp_path):
    for path in ("/health", "/v1/searches"):
        headers = browser(tmp_path).get(path).headers
        assert "default-src 'self';" in headers["content-security-policy"]
        assert "frame-ancestors 'none'" in headers["content-security-policy"]
        assert headers["x-content-type-options"] == "nosniff"


def test_a_body_past_its_limit_is_refused_in_json_whether_or_not_it_is_announced(tmp_path):
    http = browser(tmp_path, None, max_upload_bytes=100_000)
    form = {"content-type": "multipart/form-data; boundary=b"}
    body = b'--b\r\nContent-Disposition: form-data; name="file"; filename="a.csv"\r\n\r\n'
    body += b"0" * 100_000
    for path, limit in (("datasets", "100,000"), ("searches", "65,536"), ("session", "65,536")):
        for content in (body, iter([body])):
            answer = http.post(f"/v1/{path}", content=content, headers=form)
            assert answer.status_code == 413
            assert f"larger than {limit} bytes" in answer.json()["detail"]
