"""Exchange jobs with programs in any language, over the Faktory work protocol."""

import os
import sys
import time
from typing import TYPE_CHECKING, Annotated, Any

import typer

from jobctl.api.workspace import Workspace
from jobctl.calls import payload
from jobctl.cli import output
from jobctl.cli.options import Json, option
from jobctl.errors import InvalidInput
from jobctl.model.values import naming, parse_duration, parse_instant, parse_period, to_datetime
from jobctl.store.places import Places

if TYPE_CHECKING:
    from jobctl.faktory import FaktoryClient
    from jobctl.faktory.address import Address

_BULK_JOBS, _BULK_BYTES = 1000, 1 << 20

Url = Annotated[
    str | None,
    option(
        metavar="URL",
        text="tcp://HOST:PORT or tcp+tls://HOST:PORT. Variables: FAKTORY_URL, FAKTORY_PASSWORD.",
    ),
]
CaFile = Annotated[str | None, option(metavar="FILE", text="Trust this certificate authority.")]


def _period(name: str, text: str) -> float:
    with naming(name, text):
        return parse_period(text)


def _start_logging(space: Workspace) -> None:
    from jobctl.system.log import start_logging

    space.sync()
    start_logging(space.config.log_level, space.config.log_format)


def _server(url: str | None) -> Address:
    """A password that was typed moves into the environment, where `ps` does not show it."""
    from jobctl.faktory.address import parse_url

    server = parse_url(url)
    if url and server.password and any(url in word for word in sys.orig_argv):
        words = [word.replace(url, server.url) for word in sys.orig_argv[1:]]
        variables = os.environ | {"FAKTORY_PASSWORD": server.password}
        os.execve(sys.executable, [sys.executable, *words], variables)
    return server


def serve(
    space: Workspace,
    listen: Annotated[str, option(metavar="HOST:PORT", text="Where to listen.")] = "127.0.0.1:7419",
    tls_cert: Annotated[
        str | None, option(metavar="FILE", text="Speak TLS, with this PEM certificate.")
    ] = None,
    tls_key: Annotated[
        str | None, option(metavar="FILE", text="Its key, if that is in another file.")
    ] = None,
    worker_timeout: Annotated[
        str, option(metavar="DURATION", text="A worker that is silent for this long is gone.")
    ] = "60s",
    allow_flush: Annotated[
        bool, option("--allow-flush", text="Let FLUSH cancel every waiting run.")
    ] = False,
) -> None:
    """Take jobs from Faktory clients, and hand runs to Faktory workers.

    The password is FAKTORY_PASSWORD, or else one that is generated into the state directory.
    """
    from jobctl.api.brokering import Broker
    from jobctl.faktory import server
    from jobctl.faktory.address import parse_listen
    from jobctl.system.serving import tls_context

    tls, silence = tls_context(tls_cert, tls_key), _period("worker-timeout", worker_timeout)
    settings = server.Settings(parse_listen(listen), tls, allow_flush)
    _start_logging(space)
    server.serve(Broker(space, silence), settings)


def work(
    space: Workspace,
    url: Url = None,
    queues: Annotated[
        list[str] | None,
        option("--queue", "-q", metavar="NAME", text="Fetch from these, the first one first."),
    ] = None,
    concurrency: Annotated[
        int | None, option(metavar="N", text="Jobs at once. Default: the workers setting.", ge=1)
    ] = None,
    shutdown_wait: Annotated[
        str, option(metavar="DURATION", text="How long jobs may go on after a stop.")
    ] = "12s",
    heartbeat: Annotated[str, option(metavar="DURATION", text="How often to beat.")] = "15s",
    tls_ca: CaFile = None,
) -> None:
    """Run the jobs of the jobs directory for a Faktory server.

    That server owns the retries. TERM or Ctrl-C stops; a second one cancels the jobs at once.
    """
    from jobctl.faktory import password, worker

    server = _server(url)
    with naming("shutdown-wait", shutdown_wait):
        wait = parse_duration(shutdown_wait)
    _start_logging(space)
    settings = worker.Settings(
        *(server, password.for_client(space.places, server), tls_ca),
        queues=[name.strip() for names in queues or ["default"] for name in names.split(",")],
        concurrency=concurrency or space.config.workers,
        heartbeat=_period("heartbeat", heartbeat),
        shutdown_wait=wait,
    )
    worker.Worker(space, settings).run()


def push(
    places: Places,
    jobtype: Annotated[str, typer.Argument(metavar="TYPE", description="The job's type.")],
    args: Annotated[
        list[str] | None,
        typer.Argument(metavar="ARG...", description="Each is JSON if it reads so, else text."),
    ] = None,
    url: Url = None,
    queue: Annotated[str | None, option("--queue", "-q", metavar="NAME", text="Its queue.")] = None,
    delay: Annotated[str | None, option("--in", metavar="DURATION", text="After a delay.")] = None,
    at: Annotated[str | None, option(metavar="TIME", text="At a time.")] = None,
    retry: Annotated[int | None, option(metavar="N", text="Further attempts.", ge=-1)] = None,
    reserve_for: Annotated[
        str | None, option(metavar="DURATION", text="How long a worker may take.")
    ] = None,
    custom: Annotated[str | None, option(metavar="JSON", text="An object for the worker.")] = None,
    bulk: Annotated[
        bool, option("--bulk", text="Push a job for each line of stdin, a JSON array of arguments.")
    ] = False,
    tls_ca: CaFile = None,
    as_json: Json = False,
) -> None:
    """Push a job to a Faktory server, or to `jobctl faktory serve`, and print its id."""
    from jobctl.faktory import FaktoryClient, password

    server = _server(url)
    if bulk and args:
        raise InvalidInput("--bulk takes the arguments from stdin")
    fields = {
        "queue": queue,
        "at": _when(delay, at, places.timezone),
        "retry": retry,
        "reserve_for": round(_period("reserve-for", reserve_for)) if reserve_for else None,
        "custom": payload.decode(custom, "--custom") if custom else None,
    }
    secret = password.for_client(places, server)
    with FaktoryClient(server.url, password=secret, ca_file=tls_ca) as client:
        if bulk:
            _push_lines(client, jobtype, fields, as_json)
        else:
            _print_jid(client.push(jobtype, *map(_argument, args or ()), **fields), as_json)


def _when(delay: str | None, at: str | None, timezone: str) -> object:
    if delay and at:
        raise InvalidInput("give a delay or a time, not both")
    with naming("in" if delay else "at", delay or at):
        if delay:
            return to_datetime(time.time() + parse_duration(delay), "UTC")
        return to_datetime(parse_instant(at, timezone), "UTC") if at else None


def _argument(text: str) -> object:
    try:
        payload.encode(value := payload.decode(text, "an argument"), "an argument")
    except InvalidInput:
        return text
    return value


def _print_jid(jid: str, as_json: bool) -> None:
    if as_json:
        output.print_json({"jid": jid})
    else:
        output.say(jid)


def _push_lines(client: FaktoryClient, jobtype: str, fields: dict[str, Any], as_json: bool) -> None:
    """Every line is read first, so that a bad one stops the command before anything is pushed."""
    from jobctl.faktory import new_job

    batches: list[dict[int, dict[str, Any]]] = []
    size = _BULK_BYTES
    for number, line in enumerate(sys.stdin.buffer, 1):
        if line.strip():
            if not isinstance(args := payload.decode(line, f"line {number}"), list):
                raise InvalidInput(f"line {number}: expected a JSON array of arguments")
            job = new_job(jobtype, *args, **fields)
            if size >= _BULK_BYTES or len(batches[-1]) == _BULK_JOBS:
                batches, size = [*batches, {}], 0
            batches[-1][number] = job
            size += len(payload.encode(job, f"line {number}"))
    has_failed = False
    for batch in batches:
        refused = client.push_bulk(batch.values())
        for number, job in batch.items():
            if job["jid"] in refused:
                has_failed = True
                output.fail(f"line {number}: {refused[job['jid']]}")
            else:
                _print_jid(job["jid"], as_json)
    if has_failed:
        raise typer.Exit(1)


FAKTORY = {"serve": serve, "work": work, "push": push}
