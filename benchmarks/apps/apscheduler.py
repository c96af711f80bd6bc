"""APScheduler on SQLite, tuned for speed: WAL, synchronous=NORMAL, no misfire limit."""

import functools
import signal

from apscheduler.executors.pool import ThreadPoolExecutor
from apscheduler.jobstores.sqlalchemy import SQLAlchemyJobStore
from apscheduler.schedulers.background import BackgroundScheduler
from sqlalchemy import create_engine, event

import jobs


def tune(connection, _record):
    connection.executescript("PRAGMA journal_mode=WAL; PRAGMA synchronous=NORMAL")


@functools.cache
def scheduler():
    engine = create_engine(f"sqlite:///{jobs.WORKDIR}/jobs.db")
    event.listen(engine, "connect", tune)
    instance = BackgroundScheduler(
        jobstores={"default": SQLAlchemyJobStore(engine=engine)},
        executors={"default": ThreadPoolExecutor(10)},
        job_defaults={"misfire_grace_time": None},
        timezone="UTC",
    )
    instance.start(paused=True)
    return instance


def setup():
    for kind in jobs.TICKING:
        scheduler().add_job(jobs.run, "cron", [kind], second="*")


def enqueue_at(kind, due, count):
    for _ in range(count):
        scheduler().add_job(jobs.run, "date", [kind], run_date=due)


def close():
    scheduler().shutdown()


if __name__ == "__main__":
    scheduler().resume()
    signal.pause()
