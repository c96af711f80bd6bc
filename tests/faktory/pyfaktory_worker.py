"""A worker written with pyfaktory alone."""

import os

from pyfaktory import Client, Consumer


def add(a, b):
    with open(os.environ["OUT"] + "/sums", "a") as file:
        print(a + b, file=file)


def explode():
    raise ValueError("no fuel")


if __name__ == "__main__":
    with Client(role="consumer", worker_id="pyfaktory-1") as client:
        consumer = Consumer(client, concurrency=2)
        consumer.register("add", add)
        consumer.register("explode", explode)
        consumer.run()
