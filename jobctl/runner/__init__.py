"""Claims runs, starts and ends their processes, captures output and records outcomes."""
