"""Tells people when jobs fail. The daemon runs it as a process of its own, so no job waits for it.

`deciding` turns the runners' events into letters, and `watching` does so for what no run reports.
Both store them in the ledger. `delivering` hands each to a `sending` process, until one succeeds.
"""
