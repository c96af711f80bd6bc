"""Measure jobctl beside its peers, one after another, and print a Markdown table.

Needs Linux, redis-server, PostgreSQL's initdb and postgres, and gcc: on PATH or in BENCH_<NAME>.
Each measurement starts its own servers in a temporary directory. Repeat a row marked "noisy":
something else was using the CPU. Raw figures go to stderr; BENCH_LOG=1 adds the daemons' log.
"""

import argparse
import json
import os
import subprocess
import sys
from pathlib import Path

from report import limits_table, targets_table
from targets import TARGETS

BENCHMARKS = Path(__file__).resolve().parent
VENV = BENCHMARKS.parent / ".scratch" / "bench"
PYTHON = VENV / "bin" / "python"
WORKLOADS = [*dict.fromkeys(target.workload for target in TARGETS), "limits"]
BARE_LIMITS = ("bare_limits", "bare")


def install(with_jobctl):
    if not PYTHON.exists():
        subprocess.run([os.path.realpath(sys.executable), "-m", "venv", VENV], check=True)
    packages = ["-r", BENCHMARKS / "requirements.txt"]
    if with_jobctl:
        # Not editable, so that it is byte-compiled like its peers. pip always reinstalls a path.
        packages.append(f"{BENCHMARKS.parent}[postgres]")
    pip = [PYTHON, "-m", "pip", "install", "--quiet", "--disable-pip-version-check", "--compile"]
    if subprocess.run([*pip, *packages], stdout=sys.stderr).returncode:
        sys.exit(f"could not install into {VENV}")


def measure(function, contender):
    argv = [PYTHON, BENCHMARKS / "measure.py", function, contender]
    with subprocess.Popen(argv, stdout=subprocess.PIPE, text=True) as process:
        try:
            output = process.stdout.read()
        except KeyboardInterrupt:
            process.wait()  # it got the same Ctrl-C, and is ending the processes it started
            raise
    result = {"error": "failed"} if process.returncode else json.loads(output.splitlines()[-1])
    print(function, contender, json.dumps(result), file=sys.stderr)
    return result


def parse_arguments():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "workloads",
        nargs="*",
        choices=WORKLOADS,
        metavar="WORKLOAD",
        help=f"any of {', '.join(WORKLOADS)} (default: all)",
    )
    parser.add_argument("--peers-only", action="store_true", help="neither install nor run jobctl")
    return parser.parse_args()


def main():
    args = parse_arguments()
    chosen = args.workloads or WORKLOADS
    targets = [target for target in TARGETS if target.workload in chosen]
    measurements = dict.fromkeys(
        (figure.function, figure.contender)
        for target in targets
        for figure in (target.ours, *target.baselines)
        if not (args.peers_only and figure.contender.startswith("jobctl"))
    )
    if "limits" in chosen:
        measurements[BARE_LIMITS] = None

    install(with_jobctl=not args.peers_only)
    results = {measurement: measure(*measurement) for measurement in measurements}
    if targets:
        print(targets_table(targets, results), end="\n\n")
    if BARE_LIMITS in results:
        print(limits_table(results[BARE_LIMITS]))
    return 1 if any("error" in result for result in results.values()) else 0


if __name__ == "__main__":
    try:
        sys.exit(main())
    except KeyboardInterrupt:
        sys.exit(130)
