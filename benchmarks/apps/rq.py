"""RQ on Redis."""

import os

from redis import Redis
from rq import Queue

import jobs

queue = Queue(connection=Redis.from_url(os.environ["BENCH_URL"]))


def enqueue(kind):
    return queue.enqueue(jobs.run, kind)


def enqueue_bulk(kind, count):
    queue.enqueue_many([Queue.prepare_data(jobs.run, (kind,)) for _ in range(count)])


def call():
    if enqueue("python").latest_result(timeout=5) is None:
        raise TimeoutError


def stored():
    return queue.finished_job_registry.count
