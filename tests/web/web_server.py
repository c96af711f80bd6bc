"""A site's web server, on a port of its own choosing."""

import json
import re

import httpx
from harness import wait_for

TOKEN, READ_TOKEN = "full-" + "f" * 32, "read-" + "r" * 32


class Web(httpx.Client):
    """Starts a daemon with `--web`, or `jobctl web` alone, and is a client with the full token."""

    def __init__(self, site, *options, daemon=False, verify=True):
        site.env = {"JOBCTL_WEB_TOKEN": TOKEN, "JOBCTL_WEB_READ_TOKEN": READ_TOKEN} | site.env
        self.site, before = site, len(site.log)
        if daemon:
            self.process = site.start("--web-listen", "127.0.0.1:0", *options)
        else:
            with site.log_file.open("ab") as log:
                self.process = site.popen("web", "--listen", "127.0.0.1:0", *options, stderr=log)
        self.url = wait_for(lambda: re.search(r"listening on (\S+)", site.log[before:]), 60)[1]
        headers = {"Authorization": f"Bearer {TOKEN}"}
        super().__init__(
            base_url=self.url, headers=headers, timeout=60, trust_env=False, verify=verify
        )

    def stranger(self, **options):
        return httpx.Client(base_url=self.url, timeout=60, trust_env=False, **options)

    def json(self, path, **query):
        return self.get(path, params=query).raise_for_status().json()

    def trigger(self, job, **body):
        return self.post(f"api/jobs/{job}/runs", json=body).raise_for_status().json()["id"]


def events(response):
    """(kind, id, data) of each server-sent event."""
    fields = {}
    for line in response.raise_for_status().iter_lines():
        if line:
            name, _, fields[name] = line.partition(": ")
        elif "event" in fields:
            yield fields["event"], fields.get("id"), json.loads(fields["data"])
            fields = {}
