"""Policies, and the controllers that run them on a system."""

from fewtries.policies.controller import Controller, Explorer, Feedback
from fewtries.policies.networks import NETWORKS, RBF, Linear, Network, Policy

__all__ = ["NETWORKS", "RBF", "Controller", "Explorer", "Feedback", "Linear", "Network", "Policy"]
