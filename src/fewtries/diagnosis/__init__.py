"""Whether a model can be trusted, and why a run went as it did."""

from fewtries.diagnosis.causes import Finding
from fewtries.diagnosis.holdout import check
from fewtries.diagnosis.novelty import novelty
from fewtries.diagnosis.verdict import Verdict, diagnose

__all__ = ["Finding", "Verdict", "check", "diagnose", "novelty"]
