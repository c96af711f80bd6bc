"""What every request passes before its body is read. A route is closed unless it is named here."""

from collections.abc import Callable
from typing import NamedTuple

from fastapi import HTTPException, Request
from starlette.datastructures import MutableHeaders
from starlette.responses import RedirectResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from jobctl import limits
from jobctl.system.log import logger
from jobctl.web import replies
from jobctl.web.access import Access, unauthorized
from jobctl.web.address import Address
from jobctl.web.tokens import Role

_READING = ("GET", "HEAD")
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; form-action 'none';"
    " frame-ancestors 'none'; object-src 'none'; require-trusted-types-for 'script'",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class Visitor(NamedTuple):
    role: Role
    is_still_in: Callable[[], bool]  # for streams, which may outlast a session


def client_of(request: Request) -> str:
    return request.client.host if request.client else "unknown"


def cookie_name(request: Request) -> str:
    """Servers on two ports of one host must not overwrite each other's cookie."""
    return f"jobctl-{request.scope['server'][1]}"


def _is_asset(path: str) -> bool:
    return path == "/" or path.startswith("/static/")


class Guard:
    def __init__(self, app: ASGIApp, address: Address, access: Access) -> None:
        self._app, self._address, self._access = app, address, access

    def _check_source(self, request: Request, path: str) -> None:
        headers = request.headers
        if not self._address.answers_to(host := headers.get("host", "")):
            hint = "name it with --public-url or JOBCTL_WEB_PUBLIC_URL"
            raise HTTPException(400, f"this server does not answer to {host!r:.100}; {hint}")
        if path == "/" and request.method in _READING:
            return  # other sites may link to the dashboard
        own = None, f"http://{host}", f"https://{host}", self._address.public_origin
        site = headers.get("sec-fetch-site", "none")
        if headers.get("origin") not in own or site not in ("same-origin", "none"):
            raise HTTPException(403, "requests from other sites are refused")

    def _identify(self, request: Request) -> Visitor:
        scheme, _, token = request.headers.get("authorization", "").partition(" ")
        if scheme.lower() == "bearer":
            return Visitor(
                self._access.check_token(token.strip(), client_of(request)), lambda: True
            )
        cookie = request.cookies.get(cookie_name(request), "")
        # Links and EventSource cannot set a header.
        key = request.headers.get("x-session-key") or request.query_params.get("session_key", "")
        if not (session := self._access.session(cookie, key)):
            raise unauthorized("log in, or send the header Authorization: Bearer TOKEN")
        return Visitor(session.role, lambda: self._access.session(cookie, key) is not None)

    def _admit(self, request: Request, path: str) -> None:
        self._check_source(request, path)
        length = request.headers.get("content-length", "")
        if length.isdecimal() and int(length) > limits.REQUEST_BODY:
            raise HTTPException(413)
        if _is_asset(path) or path == "/healthz" or (request.method, path) == ("POST", "/session"):
            return
        visitor = request.state.visitor = self._identify(request)
        if visitor.role == "read" and request.method not in _READING and path != "/session":
            raise HTTPException(403, "this token is read-only")

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        path, prefix, app = scope["path"], self._address.prefix, self._app
        if path.startswith(f"{prefix}/"):  # a proxy may have taken it off already
            path = scope["path"] = path.removeprefix(prefix)
        request = Request(scope)

        async def reply(message: Message) -> None:
            if message["type"] == "http.response.start":
                caching = "no-cache" if _is_asset(path) else "no-store"
                MutableHeaders(scope=message).update(_HEADERS | {"Cache-Control": caching})
                _log_action(request, path, message["status"])
            await send(message)

        try:
            if path == prefix:
                app = RedirectResponse(f"{prefix}/")
            self._admit(request, "/" if path == prefix else path)
        except HTTPException as refusal:
            app = replies.refusal(request, refusal)
        await app(scope, receive, reply)


def _log_action(request: Request, path: str, status: int) -> None:
    if request.method not in _READING and (visitor := getattr(request.state, "visitor", None)):
        client, method = client_of(request), request.method
        fields = {"client": client, "role": visitor.role, "method": method, "status": status}
        logger.info(
            "web: %s %s by %s with the %s token: %d",
            *(method, path[:300], client, visitor.role, status),
            extra={"fields": fields},
        )
