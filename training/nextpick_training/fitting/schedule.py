"""The steps of a run that are still to come: how long they will take, and what there is time for.

Each step has a forecast, in seconds of a reference machine. The *pace* is the ratio of the time
that this run has taken to what was forecast for it, and scales every later forecast.
"""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

Report = Callable[[str, float], None]
"""Is told what is being done, and the seconds that the whole run still needs."""

_PRIOR_SECONDS = 0.05
"""The pace starts at 1, as if it had been measured for so long."""


@dataclass(eq=False)
class Step:
    """Some work, then rounds that may end early, then some more work."""

    label: str
    before: float
    rounds: int = 0
    """How many there usually are."""
    each: float = 0
    after: float = 0
    is_optional: bool = False

    rounds_begun: int = 0
    is_done: bool = False
    was_cut_short: bool = False

    @property
    def usual(self) -> float:
        return self.before + self.rounds * self.each + self.after

    def reserved(self, share: float) -> float:
        """What it cannot do without, and this share of the rest."""
        least = 0 if self.is_optional else self.before + self.after
        return least + share * (self.usual - least)


class Schedule:
    def __init__(self, deadline: float = math.inf, report: Report | None = None) -> None:
        """``deadline`` is a time of ``time.monotonic``."""
        self.deadline = deadline
        self._report = report
        self._to_come: list[Step] = []
        self._seconds_taken = _PRIOR_SECONDS
        self._seconds_forecast = _PRIOR_SECONDS
        self._step = Step("", 0)
        self._lap_start = 0.0
        self._seconds_in_rounds = 0.0

    def plan(self, *steps: Step) -> None:
        self._to_come += [step for step in steps if not (step in self._to_come or step.is_done)]

    def drop(self, *steps: Step) -> None:
        self._to_come = [step for step in self._to_come if step not in steps]

    def give_up(self, *steps: Step) -> None:
        """Drop them for lack of time."""
        self.drop(*steps)
        for step in steps:
            step.was_cut_short = True

    def has_time_for_all(self) -> bool:
        return self._pace * self._reserved(share=1) <= self._seconds_to_deadline()

    def admits(self, *steps: Step) -> bool:
        """Whether these optional steps leave time for what must be done. If not, they are cut."""
        steps = tuple(step for step in steps if not step.is_done)
        needed = sum(step.before + step.after for step in steps) + self._reserved(share=0)
        if self._pace * needed <= self._seconds_to_deadline():
            return True
        self.give_up(*steps)
        return False

    @contextmanager
    def doing(self, step: Step) -> Iterator[None]:
        self.drop(step)
        self._step = step
        self._seconds_in_rounds = 0
        self._lap_start = time.monotonic()
        self._tell(self._pace * step.usual)
        yield
        if step.rounds_begun:
            self._end_lap(step.after + (0 if step.was_cut_short else step.each))
        else:
            self._end_lap(step.after + (0 if step.was_cut_short else step.before))
        step.is_done = True

    def has_time(self) -> bool:
        """Whether the present step may begin another round.

        A step that has had half of its rounds leaves time for half of each later step's, so that
        the first one does not take it all.
        """
        step = self._step
        if step.was_cut_short:
            return False
        if step.rounds_begun:
            self._seconds_in_rounds += self._end_round()
            each = self._seconds_in_rounds / step.rounds_begun
        else:
            self._end_lap(step.before)
            each = self._pace * step.each

        share = min(step.rounds_begun / max(step.rounds, 1), 1)
        needed = each + self._pace * (step.after + self._reserved(share))
        if needed > self._seconds_to_deadline():
            step.was_cut_short = True
            return False
        self._tell(each * max(step.rounds - step.rounds_begun, 1) + self._pace * step.after)
        step.rounds_begun += 1
        return True

    @property
    def _pace(self) -> float:
        return self._seconds_taken / self._seconds_forecast

    def _reserved(self, share: float) -> float:
        return sum(step.reserved(share) for step in self._to_come)

    def _seconds_to_deadline(self) -> float:
        return self.deadline - time.monotonic()

    def _end_round(self) -> float:
        """Quick rounds may have run on a GPU, so they never make the other steps seem quicker."""
        seconds = time.monotonic() - self._lap_start
        self._end_lap(min(self._step.each, seconds / self._pace))
        return seconds

    def _end_lap(self, forecast: float) -> None:
        now = time.monotonic()
        self._seconds_taken += now - self._lap_start
        self._seconds_forecast += forecast
        self._lap_start = now

    def _tell(self, seconds_of_step: float) -> None:
        if self._report:
            usual = seconds_of_step + self._pace * self._reserved(share=1)
            least = self._pace * self._reserved(share=0)
            self._report(self._step.label, min(usual, max(self._seconds_to_deadline(), least)))
