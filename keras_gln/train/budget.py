"""How long training lasts, and how far it has come."""

import math
from dataclasses import dataclass


@dataclass(frozen=True)
class Budget:
    """A number of steps and a time. Whichever runs out first ends the work."""

    steps: float = math.inf
    seconds: float = math.inf

    def progress(self, steps: int, seconds: float) -> float:
        """The share that is spent, from 0 to 1."""
        if steps >= self.steps or seconds >= self.seconds:
            return 1.0
        return max(steps / self.steps, seconds / self.seconds)

    def split(self, step_share: float, time_share: float) -> tuple["Budget", "Budget"]:
        """The given shares of this budget, and the rest."""
        steps = later_steps = self.steps
        if math.isfinite(self.steps):
            steps = int(self.steps * step_share)
            later_steps -= steps
        return (
            Budget(steps, self.seconds * time_share),
            Budget(later_steps, self.seconds * (1 - time_share)),
        )


@dataclass
class Position:
    """Where a run stands. With the variables' values, it is all that resuming needs."""

    stage: int = 0
    stage_steps: int = 0
    stage_seconds: float = 0.0
    steps: int = 0
    seconds: float = 0.0
    kept_psnr: float = -math.inf  # of the saved model

    def count_step(self, seconds: float) -> None:
        self.stage_steps += 1
        self.steps += 1
        self.stage_seconds += seconds
        self.seconds += seconds

    def enter_next_stage(self) -> None:
        self.stage, self.stage_steps, self.stage_seconds = self.stage + 1, 0, 0.0
