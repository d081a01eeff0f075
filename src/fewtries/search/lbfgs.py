"""PILCO's search: L-BFGS on the moment-matched cost, from several starts."""

from dataclasses import replace
from functools import partial

import jax
import numpy as np
from scipy.optimize import minimize

from fewtries.core import Array
from fewtries.dynamics import Dynamics
from fewtries.gaussian import Gaussian
from fewtries.policies import Policy
from fewtries.search.brief import Brief
from fewtries.search.moments import expected_cost, propagate
from fewtries.search.objective import Forecast, Objective
from fewtries.trees import WIDE, flatten, unflatten

STARTS, EVALUATIONS, SAMPLES = 4, 150, 1024


@partial(jax.jit, static_argnames="steps", compiler_options=WIDE)
@partial(jax.value_and_grad, has_aux=True)
def matched_cost(
    parameters: Array,
    like: Policy,
    dynamics: Dynamics,
    objective: Objective,
    first: Gaussian,
    steps: int,
) -> tuple[Array, Gaussian]:
    """The mean cost of a trial, with each step's Gaussian; and the gradient of that cost."""
    path = propagate(
        dynamics, replace(like, network=unflatten(parameters, like.network)), first, steps
    )
    return jax.vmap(partial(expected_cost, objective))(path).mean(), path


def with_moments(brief: Brief) -> tuple[Policy, Forecast]:
    """The best of several descents, and not the last."""
    starts = brief.scenarios(SAMPLES, lasting=False).starts
    first = Gaussian(starts.mean(axis=1), np.diag(starts.var(axis=1)))
    world = (*jax.device_put((brief.dynamics, brief.objective, first)), brief.problem.steps)

    def descend(policy: Policy) -> tuple[float, Policy]:
        def cost(parameters: np.ndarray) -> tuple[float, np.ndarray]:
            (value, _), gradient = jax.device_get(matched_cost(parameters, policy, *world))
            brief.note(len(brief.trace) + 1, value)
            return (
                (value, gradient)
                if np.isfinite([value, *gradient]).all()
                else (1e100, 0 * parameters)
            )

        options = {"maxfun": EVALUATIONS, "maxcor": 30}
        best = minimize(cost, flatten(policy.network), jac=True, method="L-BFGS-B", options=options)
        return best.fun, replace(policy, network=unflatten(best.x, policy.network))

    field = [*brief.incumbents, *[brief.newcomer() for _ in range(STARTS)]][:STARTS]
    cost, policy = min(map(descend, field), key=lambda result: result[0])
    (_, path), _ = jax.device_get(matched_cost(flatten(policy.network), policy, *world))
    return policy, replace(_sampled(brief, path, starts), cost=float(cost))


def _sampled(brief: Brief, path: Gaussian, starts: np.ndarray) -> Forecast:
    """The spread and the risk, from paths that each keep their place in every step's Gaussian."""
    variances, axes = np.linalg.eigh(np.nan_to_num(path.covariance))
    roots = axes * np.sqrt(np.maximum(variances, 0))[:, None] @ axes.mT
    samples = path.mean[..., None] + roots @ brief.rng.standard_normal((roots.shape[1], SAMPLES))
    states, efforts = np.split(samples, [len(starts)], axis=1)
    return Forecast.of(*_outcomes(brief.objective, states, efforts, starts, False)[1])


_outcomes = jax.jit(Objective.__call__)
