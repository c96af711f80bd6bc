"""The process that the daemon runs when the OTEL_* variables name a collector."""

import contextlib
import logging
import signal
import time

from jobctl.api.companion import Companion
from jobctl.api.workspace import Workspace
from jobctl.errors import JobctlError
from jobctl.store import programs
from jobctl.system.log import logger, start_logging
from jobctl.telemetry.relay import Relay, Send

_REPEAT_AFTER = 600.0


class _Seldom(logging.Handler):
    """Passes the SDK's complaints on, which it repeats at every try while a collector is down."""

    def __init__(self) -> None:
        super().__init__()
        self._quiet_until: dict[tuple[str, int], float] = {}

    def emit(self, record: logging.LogRecord) -> None:
        origin, now = (record.pathname, record.lineno), time.monotonic()
        if now >= self._quiet_until.get(origin, 0.0):
            self._quiet_until[origin] = now + _REPEAT_AFTER
            logger.warning("OpenTelemetry: %s", record.getMessage())


def _start(space: Workspace, cleanup: contextlib.ExitStack) -> Send | None:
    try:
        from jobctl.telemetry import exporters, gauges, spans
    except ModuleNotFoundError:
        raise JobctlError("OTEL_* names a collector, which needs jobctl[otel]") from None
    resource = exporters.resource(space.local.node_name)
    if programs.metrics_are_on():
        cleanup.callback(gauges.start(space, resource, exporters.for_metrics()).shutdown)
    return spans.Sender(resource, exporters.for_spans()).send if programs.tracing_is_on() else None


def main() -> None:
    places, _ = programs.given()
    companion, space = Companion(), Workspace(places)
    for number in signal.SIGTERM, signal.SIGINT:
        signal.signal(number, lambda *_: companion.retired.set())
    start_logging(space.config.log_level, space.config.log_format)
    logging.getLogger("opentelemetry").handlers = [_Seldom()]
    with contextlib.ExitStack() as cleanup:
        send, problem = None, None
        try:
            send = _start(space, cleanup)
        except (JobctlError, ValueError) as error:  # the SDK's word on a bad variable
            problem = f"nothing is exported: {error}"
        companion.report(problem)
        Relay(space.db, space.local.node_name, send).run(companion.retired)


main()
