"""Policies, and the controllers that run them on a system."""

from fewtries.policies.controller import Controller, Explorer, Feedback, Guarded
from fewtries.policies.networks import NETWORKS, Dropout, Network
from fewtries.policies.policy import Policy

__all__ = [
    "NETWORKS",
    "Controller",
    "Dropout",
    "Explorer",
    "Feedback",
    "Guarded",
    "Network",
    "Policy",
]
