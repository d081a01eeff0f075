"""Simulated worlds, on MuJoCo. They stand in for hardware: a learner sees only their sensors."""
