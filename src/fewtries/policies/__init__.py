"""Policies, and the controllers that run them on a system."""

from fewtries.policies.controller import Controller, Explorer, Own
from fewtries.policies.explorer import Exploration
from fewtries.policies.laws import Law, gave_up, greatest_change, rate_limited
from fewtries.policies.networks import NETWORKS, Dropout, Network
from fewtries.policies.policy import Policy
from fewtries.policies.tracker import Tracker

__all__ = [
    "NETWORKS",
    "Controller",
    "Dropout",
    "Exploration",
    "Explorer",
    "Law",
    "Network",
    "Own",
    "Policy",
    "Tracker",
    "gave_up",
    "greatest_change",
    "rate_limited",
]
