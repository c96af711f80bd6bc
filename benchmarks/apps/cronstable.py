"""cronstable with its durable state turned on."""

import json
from pathlib import Path

import jobs


def setup():
    command = json.dumps(jobs.SHELL_JOB)
    Path(jobs.WORKDIR, "cronstable.yaml").write_text(
        f"state:\n  path: {jobs.WORKDIR}/state\njobs:\n"
        + "".join(
            f'  - name: {name}\n    schedule: "{cron}"\n    command: {command}\n'
            for name, cron in jobs.idle_schedules()
        )
    )
