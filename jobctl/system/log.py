"""The log of the daemon and its programs: one line for each event, as text or JSON."""

import json
import logging
import os
import time
from datetime import datetime

from jobctl.model.values import redact
from jobctl.system.text import printable

logger = logging.getLogger("jobctl")

_SYSLOG_LEVELS = {"DEBUG": 7, "INFO": 6, "WARNING": 4}


class _Lines(logging.Formatter):
    def __init__(self, style: str) -> None:
        super().__init__()
        stream = os.fstat(2)
        to_journal = os.environ.get("JOURNAL_STREAM") == f"{stream.st_dev}:{stream.st_ino}"
        self.style = "journal" if to_journal and style == "text" else style

    def format(self, record: logging.LogRecord) -> str:
        message = record.getMessage()
        if record.exc_info:
            message += "\n" + self.formatException(record.exc_info)
        message = redact(message)
        if self.style == "json":
            moment = datetime.fromtimestamp(record.created).astimezone().isoformat()
            entry = {"time": moment, "level": record.levelname.lower(), "message": message}
            return json.dumps(entry | getattr(record, "fields", {}))
        if self.style == "journal":
            return f"<{_SYSLOG_LEVELS.get(record.levelname, 3)}>{printable(message)}"
        moment = time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(record.created))
        return f"{moment} {record.levelname:<7} {printable(message)}"


def start_logging(level: str, style: str) -> None:
    logging.raiseExceptions = False  # a full disk or a closed pipe must not end the program
    handler = logging.StreamHandler()
    handler.setFormatter(_Lines(style))
    logger.handlers = [handler]
    logger.propagate = False
    logger.setLevel(level.upper())
