"""Who is let in: tokens, the sessions that they buy, and a limit on guessing."""

import math
import secrets
import time
from collections.abc import Callable
from typing import NamedTuple

from fastapi import HTTPException

from jobctl.system.log import logger
from jobctl.web.tokens import UNGUESSABLE, Role, Tokens

SESSION_SECONDS = 12 * 3600
_GUESSES, _WINDOW = 10, 60.0
_REMEMBERED = 10_000


def unauthorized(message: str) -> HTTPException:
    return HTTPException(401, message, {"WWW-Authenticate": "Bearer"})


class Session(NamedTuple):
    """A browser sends a cookie to every port of a host, other users' servers included.

    So the cookie is only half of a session. The page keeps the other half, the key.
    """

    role: Role
    key: str
    expires_at: float


def _remember[T](table: dict[str, T], name: str, value: T) -> None:
    table[name] = value
    if len(table) > _REMEMBERED:
        del table[next(iter(table))]


class Access:
    """Used from the event loop only, so it needs no lock."""

    def __init__(self, tokens: Tokens, clock: Callable[[], float] = time.time) -> None:
        self._tokens, self._clock = tokens, clock
        self._sessions: dict[str, Session] = {}
        self._failures: dict[str, list[float]] = {}

    def check_token(self, token: str, client: str) -> Role:
        now, role = self._clock(), self._tokens.role_of(token)
        failures = [at for at in self._failures.get(client, ()) if at > now - _WINDOW]
        is_blocked = len(failures) >= _GUESSES
        # All local users share one address, so a block must not lock out a strong token's holder.
        if role and (not is_blocked or len(token) >= UNGUESSABLE):
            return role
        if is_blocked:
            wait = math.ceil(failures[0] + _WINDOW - now)
            message = f"too many wrong tokens; try again in {wait} s"
            raise HTTPException(429, message, {"Retry-After": str(wait)})
        _remember(self._failures, client, [*failures, now])
        blocking = "; blocking it for now" * (len(failures) + 1 == _GUESSES)
        logger.warning("web: wrong token from %s%s", client, blocking)
        raise unauthorized("that token is wrong")

    def log_in(self, token: str, client: str) -> tuple[str, Session]:
        """The cookie's value, and its session."""
        role, cookie = self.check_token(token, client), secrets.token_urlsafe(32)
        session = Session(role, secrets.token_urlsafe(32), self._clock() + SESSION_SECONDS)
        _remember(self._sessions, cookie, session)
        logger.info("web: %s logged in with the %s token", client, role)
        return cookie, session

    def session(self, cookie: str, key: str) -> Session | None:
        session = self._sessions.get(cookie)
        is_whole = session and key.isascii() and secrets.compare_digest(session.key, key)
        return session if session and is_whole and session.expires_at > self._clock() else None

    def log_out(self, cookie: str) -> None:
        self._sessions.pop(cookie, None)
