"""Sends one letter, in a process of its own, which can be killed and takes its memory with it.

Its stdin is a socket, for one order and one answer. The answer goes into the daemon's log, so it
never repeats what a library or a server said: that may hold the URL.
"""

import json
import math
import os
import re
import signal
import sys
from typing import Any

type Answer = dict[str, Any]
"""Empty for a success. Else `error`, with `is_local` for this host's fault or `is_final`."""

_NETWORK_WAIT = 10.0


def _body(content: dict[str, str], most: int = sys.maxsize) -> str:
    """The start of the log gives way first."""
    text, log = content["text"], content["log"]
    if len(log) > (room := most - len(text) - 2):
        log = "…" + log[1 - room :] if room > 20 else ""
    return f"{text}\n\n{log}" if log else text[:most]


def _notify(order: dict[str, Any]) -> Answer:
    import apprise

    service = apprise.Apprise.instantiate(order["address"])
    if service is None:
        return {"error": "Apprise does not accept this URL", "is_local": True}
    content, sender = order["content"], apprise.Apprise()
    sender.add(service)
    result = sender.notify(
        _body(content, service.body_maxlen - len(content["title"]) - 16),
        content["title"],
        content["kind"],
        body_format=apprise.NotifyFormat.TEXT,  # so it is escaped for HTML and Markdown
    )
    if result:
        return {}
    status = re.search(r"error=(\d{3})\b", " ".join(entry.message for entry in result.logs()))
    return {"error": f"HTTP status {status[1]}" if status else "refused or unreachable"}


def _mail_to(order: dict[str, Any]) -> Answer:
    import subprocess
    from email.message import EmailMessage
    from email.utils import formatdate

    from jobctl.api.alerting import find_sendmail

    if not order["address"].isprintable():
        return {"error": "the address holds a control character", "is_local": True}
    mail = EmailMessage()
    mail["To"], mail["Subject"] = order["address"], order["content"]["title"]
    mail["Date"], mail["Auto-Submitted"] = formatdate(localtime=True), "auto-generated"
    mail.set_content(_body(order["content"]))
    command = [find_sendmail(order["path"]) or "sendmail", "-i", "-t"]
    status = subprocess.run(command, input=bytes(mail)).returncode
    return {"error": f"sendmail ended with status {status}"} if status else {}


def _ping_url(order: dict[str, Any]) -> Answer:
    import base64
    from urllib import error, parse, request

    url = parse.urlsplit(order["address"])
    credentials, _, host = url.netloc.rpartition("@")
    ending = order["content"]["signal"]
    path = f"{url.path.rstrip('/')}/{ending}" if ending else url.path
    path, query = (parse.quote(part, safe="%/:=&?~+!$,;'@()*[]") for part in (path, url.query))
    ping = request.Request(parse.urlunsplit((url.scheme, host, path, query, "")))
    ping.add_header("User-Agent", "jobctl")
    if credentials:
        token = base64.b64encode(parse.unquote_to_bytes(credentials)).decode()
        ping.add_unredirected_header("Authorization", f"Basic {token}")
    try:
        request.urlopen(ping, timeout=_NETWORK_WAIT).close()
    except error.HTTPError as refusal:
        is_final = refusal.code < 500 and refusal.code not in (408, 429)
        return {"error": f"HTTP status {refusal.code}", "is_final": is_final}
    return {}


def send(order: dict[str, Any]) -> Answer:
    from jobctl.api.alerting import lack

    if missing := lack(order["key"], order["path"]):
        return {"error": missing, "is_local": True}
    try:
        return {"notify": _notify, "mail_to": _mail_to, "ping_url": _ping_url}[order["key"]](order)
    except Exception as failure:
        cause = getattr(failure, "reason", failure)
        cause = cause if isinstance(cause, Exception) else failure
        return {"error": getattr(cause, "strerror", None) or type(cause).__name__}


if __name__ == "__main__":
    [given] = json.loads(sys.stdin.readline())
    signal.alarm(math.ceil(given["seconds"]) + 5)  # in case its parent is gone by then
    os.write(0, json.dumps([send(given)]).encode() + b"\n")
