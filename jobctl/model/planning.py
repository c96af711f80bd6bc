"""What becomes of each slot: a run, or a place in a skipped stretch."""

import math
from typing import Literal, NamedTuple

from jobctl.model.schedule import Schedule

GRACE = 60.0  # a slot that is less late than this was not missed
WRITE_AHEAD = 1.0  # slots are written this early, so that only claim and spawn remain
CLAIM_AHEAD = 0.04  # and claimed this early, so that the commit is over when they are due
_WRONG_CLOCK = 3 * 86400.0  # a longer step back corrects a wrong date, whose slots must not count


class Pause(NamedTuple):
    """The latest pause of a job or a queue. It is kept after it ends, so that nothing replays."""

    since: float
    until: float
    changed_at: float

    def holds(self, moment: float) -> bool:
        return self.since <= moment < self.until


FOREVER = 1e15
NEVER_PAUSED = Pause(0.0, 0.0, 0.0)


class Slot(NamedTuple):
    at: float
    due: float
    catch_up: bool


class Stretch(NamedTuple):
    first: float
    last: float
    slots: int
    reason: str


def _stretch(schedule: Schedule, after: float, until: float, reason: str) -> list[Stretch]:
    count, first = schedule.count(after, until), schedule.after(after)
    if not count or first is None:
        return []
    return [Stretch(first, schedule.last(after, until, 1)[0], count, reason)]


def _before(moment: float) -> float:
    return math.nextafter(moment, -math.inf)


def plan(
    schedule: Schedule, after: float, now: float, pause: Pause = NEVER_PAUSED
) -> tuple[list[Stretch], list[Slot]]:
    """Account for every slot from `after` to just beyond `now`."""
    skipped: list[Stretch] = []
    if after < pause.until and pause.since <= now:
        # What was due before a pause must not fire when it ends, either.
        end = min(_before(pause.until), now)
        skipped += _stretch(schedule, after, _before(pause.since), "missed")
        skipped += _stretch(schedule, max(after, _before(pause.since)), end, "paused")
        after = max(after, end)

    missed_until = now - GRACE - schedule.jitter
    slots = []
    slot = schedule.after(max(after, missed_until))
    while slot is not None and slot <= now + WRITE_AHEAD:
        slots.append(Slot(slot, max(schedule.due(slot), now), False))
        slot = schedule.after(slot)

    if after < missed_until:
        # A slot that can still run on time is the latest one.
        covered = schedule.catch_up == "latest" and slots and slots[0].at <= now
        late = schedule.last(after, missed_until, 0 if covered else schedule.most_late)
        skipped += _stretch(schedule, after, _before(late[0]) if late else missed_until, "missed")
        slots[:0] = [Slot(slot, now, True) for slot in late]
    return skipped, slots


def must_start_over(schedule: Schedule, reached: float, now: float) -> bool:
    """Whether the clock went back so far that a frequent job would fall silent."""
    tolerated = _WRONG_CLOCK if schedule.fixed_time else GRACE
    return reached > now + tolerated and schedule.count(now, reached) > 1


type Admission = Literal["run", "skip", "replace"]


def admit(overlap: str, running: bool, waiting: bool) -> Admission:
    """What `overlap` makes of a slot that is due."""
    if overlap == "allow" or not (running or waiting):
        return "run"
    if overlap == "queue":
        return "skip" if waiting else "run"
    return "replace" if overlap == "replace" else "skip"
