"""Gaussian-process regression on standardised data. It knows nothing of robots."""

from fewtries.gp.evidence import fit
from fewtries.gp.kernels import Fixed, Kernel, Polynomial, Restricted, SquaredExponential, Sum
from fewtries.gp.posterior import Posterior, condition
from fewtries.gp.regression import regress

__all__ = [
    "Fixed",
    "Kernel",
    "Polynomial",
    "Posterior",
    "Restricted",
    "SquaredExponential",
    "Sum",
    "condition",
    "fit",
    "regress",
]
