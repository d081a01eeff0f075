"""On a cart-pole's model with every kind of parameter, all of them random."""

import numpy as np
import pytest
from identification.plants import CART_POLE, cart_pole

from fewtries.identification import Knowledge, Recording
from fewtries.identification.growth import with_gp
from fewtries.identification.sensitivities import inputs_of, sensitivities
from fewtries.identification.skeleton import first_actuator, skeleton
from fewtries.identification.survey import Joint


@pytest.fixture(scope="module")
def model():
    rng, knowledge = np.random.default_rng(0), Knowledge(inducing=5)
    data = Recording.of(CART_POLE, [cart_pole(rng, 60)])
    joints = [Joint(0, None), Joint(1, None)]
    estimator = with_gp(skeleton(data, first_actuator(data), joints, True, knowledge), knowledge)
    values = estimator.parts.values
    values += 0.003 * (estimator.prior.sd * rng.uniform(0.5, 1, len(values)))[:, None]
    return estimator.parts.replaced(values), estimator.prior.sd, data, estimator.path


@pytest.mark.parametrize(
    ("group", "tolerance"),
    [
        ("actuator", 1e-3),
        ("terms", 1e-3),
        ("kernel 0", 1e-3),
        ("gp 0", 1e-3),
        ("leads", 1e-3),
        # These two come from a quadrature over the step.
        ("lagrangian", 0.1),
        ("drive", 0.1),
    ],
)
def test_sensitivities_agree_with_central_differences(model, group, tolerance):
    parts, sd, data, path = model
    if group == "leads":  # Theirs neglect the residual, so they are exact only without one.
        values = parts.values
        parts.split(values)["terms"][:] = parts.split(values)["gp 0"][:] = 0
        parts = parts.replaced(values)
    linearised = parts.plant.linearised(path, inputs_of(parts, data))
    found = sensitivities(parts, np.ones(len(sd), bool), data, path, linearised)
    places = parts.split(np.arange(len(sd)))[group]
    assert len(found) == len(sd) and len(places)
    for place in places:
        nudge = 1e-5 * sd[place] * np.eye(len(sd))[:, [place]]
        ahead, behind = (
            moved.plant.step(path, inputs_of(moved, data))
            for moved in (
                parts.replaced(parts.values + nudge),
                parts.replaced(parts.values - nudge),
            )
        )
        expected = (ahead - behind) / (2 * nudge.sum())
        error = np.linalg.norm(found[place] - expected)
        assert error <= tolerance * np.linalg.norm(expected) + 1e-8
