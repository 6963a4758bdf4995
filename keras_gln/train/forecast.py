"""Tells the user, a few steps in, how long the run will take."""

import logging

from keras_gln.train.budget import Budget, Position

logger = logging.getLogger(__name__)

STEPS = 4  # the first is slow, since it builds the graph


class Forecast:
    def __init__(self, network: str, budget: Budget, advice: str) -> None:
        self._network, self._budget, self._advice = network, budget, advice
        self._timings: list[float] = []

    def note_step(self, position: Position, seconds: float) -> None:
        if len(self._timings) == STEPS:
            return
        self._timings.append(seconds)
        if len(self._timings) == STEPS:
            each, budget = min(self._timings), self._budget
            steps = min(budget.steps - position.steps, (budget.seconds - position.seconds) / each)
            if steps > 0:
                length = f"about {steps * each / 60:.1f} minutes, for {steps:,.0f} more steps"
                logger.warning("%s will take %s%s", self._network, length, self._advice)
