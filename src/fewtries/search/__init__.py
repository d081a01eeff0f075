"""The expected cost of a policy on the model, and its optimiser."""

from fewtries.search.descent import Scenarios
from fewtries.search.objective import Objective
from fewtries.search.race import Forecast, Race, race
from fewtries.search.starts import draw_starts

__all__ = ["Forecast", "Objective", "Race", "Scenarios", "draw_starts", "race"]
