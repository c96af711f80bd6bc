"""How jobctl and each peer is started. Jobs and client calls are in the `apps` module it names."""

from dataclasses import dataclass, replace


@dataclass(frozen=True)
class Contender:
    app: str = ""
    daemons: tuple[str, ...] = ()  # command lines; {url} is the server, {dir} the rig's directory
    variant: str = ""
    server: str | None = None
    cli: str | None = None
    forks: bool = False  # whether it gives each job a fresh process by itself


PLACES = "--jobs-dir {dir}/jobs.d --state-dir {dir}/state"
JOBCTL = Contender("jobctl", (f"jobctl daemon {PLACES}",), cli=f"jobctl list {PLACES}")
HUEY = "huey_consumer apps.huey.huey -k process -w 2 -q"
RQ_WORKER = "rq worker -u {url} -w rq.Worker -c apps.rq_preload --quiet"

CONTENDERS = {
    "jobctl": replace(JOBCTL, forks=True),
    "jobctl-reuse": replace(JOBCTL, variant="reuse"),
    "jobctl-postgres": Contender(
        "jobctl",
        (f"jobctl daemon {PLACES} --database {{url}}",),
        variant="postgres",
        server="postgres",
    ),
    "apscheduler-fast": Contender("apscheduler", ("python -m apps.apscheduler",)),
    "huey": Contender("huey", (HUEY,)),
    "huey-fast": Contender("huey", (f"{HUEY} -d 0.01 -m 0.01",), variant="fast"),
    "rq": Contender("rq", (RQ_WORKER,) * 2, server="redis", forks=True),
    "pgqueuer": Contender("pgqueuer", ("python -m apps.pgqueuer",) * 2, server="postgres"),
    "cronstable": Contender("cronstable", ("cronstable -c cronstable.yaml -l WARNING",)),
    "empty-typer": Contender(
        "empty_typer", cli="python -c 'from apps.empty_typer import app; app()'"
    ),
    "bare": Contender(),
}
