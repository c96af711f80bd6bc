"""PgQueuer on PostgreSQL (asyncpg, uvloop). It logs each job's status, not its return value."""

import asyncio
import contextlib
import os

import asyncpg
import pgqueuer
import uvloop
from pgqueuer import AsyncpgDriver, PgQueuer, Queries

import jobs

runner = asyncio.Runner(loop_factory=uvloop.new_event_loop)
connection = queries = None


async def run_job(job):
    await jobs.run_async(job.payload.decode())


@contextlib.asynccontextmanager
async def worker():
    pgq = PgQueuer.from_asyncpg_connection(await asyncpg.connect(os.environ["BENCH_URL"]))
    pgq.entrypoint("run")(run_job)
    yield pgq


async def connect():
    global connection, queries
    connection = await asyncpg.connect(os.environ["BENCH_URL"])
    queries = Queries(AsyncpgDriver(connection))
    await queries.install()


def setup():
    runner.run(connect())


def enqueue(kind):
    runner.run(queries.enqueue("run", kind.encode()))


def enqueue_bulk(kind, count):
    runner.run(queries.enqueue(["run"] * count, [kind.encode()] * count, [0] * count))


def analyze():
    runner.run(connection.execute("ANALYZE"))


def stored():
    return runner.run(
        connection.fetchval("SELECT count(*) FROM pgqueuer_log WHERE status = 'successful'")
    )


def close():
    runner.close()


if __name__ == "__main__":
    runner.run(pgqueuer.run(worker, batch_size=100))
