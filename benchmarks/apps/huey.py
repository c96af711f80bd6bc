"""SqliteHuey. Variant `fast`: fsync=False (synchronous=OFF) and tight polling."""

from huey import SqliteHuey, crontab

import jobs

FAST = jobs.VARIANT == "fast"
huey = SqliteHuey(filename=f"{jobs.WORKDIR}/huey.db", **({"fsync": False} if FAST else {}))
run = huey.task()(jobs.run)

for name, cron in jobs.idle_schedules():
    huey.periodic_task(crontab(*cron.split()), name=name)(lambda: jobs.run("shell"))


def enqueue(kind):
    return run(kind)


def enqueue_bulk(kind, count):
    run.map([kind] * count)


def call():
    enqueue("python").get(blocking=True, timeout=12, max_delay=0.001 if FAST else 1.0)


def stored():
    return huey.result_count()
