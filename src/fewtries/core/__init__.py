"""Plain data: spaces, problems, trials and errors. NumPy only."""

from fewtries.core.arrays import Array, namespace, sin, times, wrap
from fewtries.core.checks import InputError, check_names, count, lookup, number, numbers
from fewtries.core.encoder import Encoder
from fewtries.core.extras import extra
from fewtries.core.goals import Range
from fewtries.core.margins import Margins
from fewtries.core.memory import Memory
from fewtries.core.problem import Problem, Start
from fewtries.core.shot import Event, Shot
from fewtries.core.space import Space
from fewtries.core.trial import Trial, complete

__all__ = [
    "Array",
    "Encoder",
    "Event",
    "InputError",
    "Margins",
    "Memory",
    "Problem",
    "Range",
    "Shot",
    "Space",
    "Start",
    "Trial",
    "check_names",
    "complete",
    "count",
    "extra",
    "lookup",
    "namespace",
    "number",
    "numbers",
    "sin",
    "times",
    "wrap",
]
