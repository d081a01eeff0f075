"""From trials to a model, and from a model to forecasts."""

from fewtries.identification.autoregression import Autoregression
from fewtries.identification.fit import Fit, Member
from fewtries.identification.forecast import filtered, forecast
from fewtries.identification.knowledge import Knowledge
from fewtries.identification.recording import Recording

__all__ = ["Autoregression", "Fit", "Knowledge", "Member", "Recording", "filtered", "forecast"]
