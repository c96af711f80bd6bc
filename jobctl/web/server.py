"""Runs the application under uvicorn."""

import contextlib
import logging
import signal
import socket
import threading

import uvicorn

from jobctl.api.companion import Companion
from jobctl.store.places import Places
from jobctl.system.log import logger
from jobctl.web import app
from jobctl.web.access import Access
from jobctl.web.address import Address
from jobctl.web.backend import Backend
from jobctl.web.tokens import UNGUESSABLE, Tokens


def _announce(address: Address, port: int, tokens: Tokens) -> None:
    logger.info("web: listening on %s with the token in %s", address.url(port), tokens.source)
    if not address.is_local and not address.is_encrypted:
        logger.warning("web: tokens cross the network unencrypted; use TLS or a proxy")
    if any(token and len(token) < UNGUESSABLE for token in (tokens.full, tokens.read)):
        logger.warning("web: a token of under %d characters may be guessed", UNGUESSABLE)


def _configure(backend: Backend, address: Address, tokens: Tokens) -> uvicorn.Config:
    logging.getLogger("uvicorn").handlers = logger.handlers
    tls = address.tls
    return uvicorn.Config(
        app.create(backend, address, Access(tokens)),
        log_config=None,
        log_level="error",  # its warnings are about strangers' malformed requests
        access_log=False,
        server_header=False,
        lifespan="off",
        ws="none",
        # Without a proxy, X-Forwarded-For would let a client choose who its guesses count against.
        proxy_headers=address.public is not None,
        ssl_context_factory=(lambda *_: tls) if tls else None,
        timeout_graceful_shutdown=2,
    )


def run(
    places: Places,
    address: Address,
    tokens: Tokens,
    listener: socket.socket,
    companion: Companion | None,
) -> None:
    def stop(*_: object) -> None:
        server.should_exit = True

    def stop_with(companion: Companion) -> None:
        companion.retired.wait()
        stop()

    with contextlib.closing(Backend(places, lambda: server.should_exit)) as backend:
        server: uvicorn.Server = uvicorn.Server(_configure(backend, address, tokens))
        for number in signal.SIGTERM, signal.SIGINT:  # uvicorn raises them again once it is done
            signal.signal(number, stop)
        if companion:
            companion.report(None)
            threading.Thread(target=stop_with, args=[companion], daemon=True).start()
        _announce(address, listener.getsockname()[1], tokens)
        server.run([listener])
