"""Who gets in: tokens, sessions, other sites, proxies and TLS."""

import re
import shutil
import socket
import ssl
import subprocess

import pytest
from fastapi import HTTPException
from web_server import READ_TOKEN, TOKEN, Web, events

from jobctl.errors import InvalidInput
from jobctl.web import address
from jobctl.web.access import SESSION_SECONDS, Access
from jobctl.web.tokens import Tokens


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


def test_every_route_but_health_needs_a_token_and_actions_the_full_one(site):
    with Web(site) as web, web.stranger() as stranger:
        paths = web.json("api/openapi.json")["paths"] | {"/api/openapi.json": ["get"]}
        assert len(paths) > 15
        for template, methods in paths.items():
            for method in methods:
                path = re.sub(r"\{\w+\}", "1", template)
                expected = 503 if path == "/healthz" else 401
                assert stranger.request(method, path).status_code == expected, path
                with stranger.stream(method, path, headers=bearer(READ_TOKEN)) as reply:
                    assert (reply.status_code in (401, 403)) == (method != "get"), path
        assert "default-src 'self'" in stranger.get("/").headers["Content-Security-Policy"]


def test_the_generated_token_is_private_and_lasts(site):
    site.env["JOBCTL_WEB_TOKEN"] = ""
    token = site.cli("web", "--print-token").stdout.strip()
    assert (site.state_dir / "private" / "web-token").stat().st_mode & 0o777 == 0o600
    with Web(site) as web:
        assert web.get("api/jobs").status_code == 401
        assert web.get("api/jobs", headers=bearer(token)).status_code == 200
    assert token not in site.log


def test_a_session_needs_both_halves_and_its_streams_end_with_it(site):
    with Web(site) as web, web.stranger() as browser, web.stranger() as other:
        login = browser.post("session", json={"token": TOKEN})
        assert re.search("HttpOnly.*SameSite=strict", login.headers["Set-Cookie"])
        key, cookies = {"X-Session-Key": login.json()["key"]}, dict(browser.cookies)
        assert browser.get("api/jobs", headers=key).status_code == 200
        assert browser.get("api/jobs").status_code == 401
        assert other.get("api/jobs", headers=key).status_code == 401

        with browser.stream("GET", "api/events", headers=key) as stream:
            assert browser.delete("session", headers=key).status_code == 204
            assert {kind for kind, _, _ in events(stream)} <= {"start"}
        other.cookies.update(cookies)
        assert other.get("api/jobs", headers=key).status_code == 401


def test_guessing_is_limited_and_logged(site):
    site.env["JOBCTL_WEB_READ_TOKEN"] = "short"
    with Web(site) as web, web.stranger() as guesser:
        for number in range(5):
            headers = {"X-Forwarded-For": f"192.0.2.{number}"}
            assert guesser.post("session", json={"token": "x"}, headers=headers).status_code == 401
            assert guesser.get("metrics", headers=bearer("x")).status_code == 401
        blocked = guesser.post("session", json={"token": "short"})
        assert blocked.status_code == 429
        assert 0 < int(blocked.headers["Retry-After"]) <= 60
        assert web.get("api/jobs").status_code == 200
    assert site.log.count("wrong token from 127.0.0.1") == 10


def test_sessions_and_blocks_expire():
    now = [0.0]
    access = Access(Tokens("short", None, ""), lambda: now[0])
    cookie, session = access.log_in("short", "client")
    for token in ["wrong"] * 10 + ["short"]:
        with pytest.raises(HTTPException):
            access.check_token(token, "client")
    now[0] = SESSION_SECONDS - 1
    assert access.check_token("short", "client") == "full"
    assert access.session(cookie, session.key)
    now[0] += 2
    assert not access.session(cookie, session.key)


def test_other_sites_foreign_hosts_and_large_bodies_are_refused(site):
    site.job("hello", command="true")
    with Web(site) as web:
        for headers, status in [
            ({"Host": "other.example"}, 400),
            ({"Origin": "https://other.example"}, 403),
            ({"Origin": "http://127.0.0.1:1"}, 403),
            ({"Origin": "null"}, 403),
            ({"Sec-Fetch-Site": "same-site"}, 403),
        ]:
            assert web.post("api/jobs/hello/runs", headers=headers).status_code == status
            assert web.post("session", headers=headers, json={"token": TOKEN}).status_code == status
        assert web.get("/", headers={"Sec-Fetch-Site": "cross-site"}).status_code == 200

        with socket.create_connection(("127.0.0.1", web.base_url.port), 30) as connection:
            head = "POST /api/jobs/hello/runs HTTP/1.1\r\nHost: localhost\r\nContent-Length: "
            connection.sendall(f"{head}{17 << 20}\r\n\r\n".encode())
            assert connection.recv(12) == b"HTTP/1.1 413"  # before any of the body was sent
        chunked = web.post("api/jobs/hello/runs", content=iter([b" " * (1 << 20)] * 17))
        assert chunked.status_code == 413
        assert "16 MiB" in chunked.text
    assert site.runs() == []


@pytest.mark.parametrize(
    ("listen", "host", "is_answered"),
    [
        ("7420", "LOCALHOST:8000", True),
        ("[::1]:7420", "[::1]:7420", True),
        (":7420", "192.0.2.1:7420", False),
        (":7420", "127.0.0.1.other.example", False),
        (":7420", "", False),
        ("0.0.0.0:7420", "192.0.2.1:7420", True),
        ("0.0.0.0:7420", "other.example", False),
    ],
)
def test_host_names(listen, host, is_answered):
    assert address.parse(listen, None, None, None).answers_to(host) == is_answered


@pytest.mark.parametrize(
    "given",
    [
        ("localhost", None, None, None),
        (":70000", None, None, None),
        (":1", "example.org/jobctl", None, None),
        (":1", None, "missing.pem", None),
        (":1", None, None, "key.pem"),
    ],
)
def test_bad_addresses_are_refused(given):
    with pytest.raises(InvalidInput):
        address.parse(*given)


def test_behind_a_proxy_that_keeps_the_prefix_or_strips_it(site):
    with Web(site, "--public-url", "https://ops.example/cron/") as web:
        root = web.base_url.copy_with(path="/")
        web.headers.update({"Origin": "https://ops.example", "X-Forwarded-For": "192.0.2.7"})
        for path in "/cron/api/jobs", "/api/jobs", "/cron/static/main.js", "/static/main.js":
            assert web.get(root.join(path), headers={"Host": "ops.example"}).status_code == 200
        assert web.get(root.join("/cron")).headers["Location"] == "/cron/"
        assert web.json("api/openapi.json")["servers"] == [{"url": "/cron"}]
        assert "Secure" in web.post("session", json={"token": TOKEN}).headers["Set-Cookie"]
    assert "192.0.2.7 logged in" in site.log


@pytest.mark.skipif(not shutil.which("openssl"), reason="openssl is not installed")
def test_tls(site):
    cert, key = site.root / "cert.pem", site.root / "key.pem"
    make = "openssl req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj /CN=test"
    names = "-addext", "subjectAltName=IP:127.0.0.1"
    subprocess.run([*make.split(), *names, "-out", cert, "-keyout", key], check=True)
    trusting = ssl.create_default_context(cafile=cert)
    with Web(site, "--tls-cert", cert, "--tls-key", key, verify=trusting) as web:
        assert web.url.startswith("https://")
        assert web.json("api/jobs") == []
