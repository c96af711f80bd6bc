"""Run one workload function on one contender, and print its figures as one JSON line."""

import argparse
import json
import os
import signal
import sys
import time
from pathlib import Path

import psutil

import faktory_rates
import stress
import workloads
from contenders import CONTENDERS
from rig import Rig
from session import Session

CUT_OFF_SECONDS = 22


def measure(function, contender):
    deadline = time.time() + CUT_OFF_SECONDS
    with Rig() as rig:
        session = Session(rig, contender, function.__name__, deadline)
        try:
            result = function(session)
            rig.check_alive()
            return result
        finally:
            if hasattr(session.app, "close"):
                session.app.close()


def foreign_cpu_seconds():
    """CPU time the machine has spent outside this process and the children it has reaped."""
    cpu = psutil.cpu_times()
    return cpu.user + cpu.nice + cpu.system + cpu.steal - sum(os.times()[:4])


def rounded(value):
    if isinstance(value, dict):
        return {key: rounded(item) for key, item in value.items()}
    return float(f"{value:.4g}") if isinstance(value, float) else value


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "function", help="a function of workloads.py, stress.py or faktory_rates.py"
    )
    parser.add_argument("contender", choices=CONTENDERS)
    args = parser.parse_args()
    function = (vars(faktory_rates) | vars(stress) | vars(workloads)).get(args.function)
    if function is None:
        parser.error(f"there is no workload function {args.function}")

    os.environ.update(PYTHONPATH=str(Path(__file__).resolve().parent), TZ="UTC")
    signal.signal(signal.SIGTERM, lambda *_: sys.exit("terminated"))
    start, foreign = time.time(), foreign_cpu_seconds()
    result = measure(function, CONTENDERS[args.contender])
    wall = time.time() - start
    noise = round(max(0, foreign_cpu_seconds() - foreign) / wall, 2)
    print(json.dumps(rounded(result | {"wall_s": wall, "other_cores": noise})))


if __name__ == "__main__":
    main()
