"""Rate limits: no window of the period's length ever holds more starts than the limit.

Each row has the running total of starts, so a check is a few lookups whatever the limit is.
"""

from jobctl.model.values import parse_rate
from jobctl.store.database import Database


def allowance(db: Database, name: str, rate: str, now: float) -> tuple[int, float]:
    """How many runs may start now, and when that number next grows."""
    limit, period = parse_rate(rate)
    last = db.rows("SELECT total, at FROM starts WHERE name = ? ORDER BY total DESC LIMIT 1", name)
    if last and last[0][1] > now + 1:  # the clock went back
        db.execute("UPDATE starts SET at = at - ? WHERE name = ?", last[0][1] - now, name)
    sql = "SELECT total - count, at FROM starts WHERE name = ? AND at > ? ORDER BY total LIMIT 1"
    for before, oldest in db.rows(sql, name, now - period):
        return max(0, limit - (last[0][0] - before)), oldest + period
    return limit, now + period


def spend(db: Database, name: str, rate: str, count: int, now: float) -> None:
    total = db.value("SELECT max(total) FROM starts WHERE name = ?", name) or 0
    db.execute("INSERT INTO starts VALUES (?, ?, ?, ?)", name, total + count, count, now)
    oldest = "SELECT total FROM starts WHERE name = ? AND at > ? ORDER BY total LIMIT 1"
    sql = f"DELETE FROM starts WHERE name = ? AND total < ({oldest})"
    db.execute(sql, name, name, now - parse_rate(rate)[1])
