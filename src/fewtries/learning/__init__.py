"""The loop: fit a model to all trials, search for a policy on it, try that on the system."""

from fewtries.learning.history import Record
from fewtries.learning.learner import Learner, learn
from fewtries.learning.recipes import RECIPES, Recipe
from fewtries.learning.systems import System
from fewtries.search import Forecast

__all__ = ["RECIPES", "Forecast", "Learner", "Recipe", "Record", "System", "learn"]
