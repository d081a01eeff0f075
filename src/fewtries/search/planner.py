"""Paths from the usual start to the target: first any that arrive, and then quicker ones."""

from dataclasses import replace
from functools import partial

import jax
import numpy as np

from fewtries.costs import step_costs
from fewtries.costs.wells import Mixture
from fewtries.search.brief import StepBrief
from fewtries.search.ilqr import Plans, Terms, improve
from fewtries.trees import take

LANES, RECALLED, ENOUGH, WANTED = 16, 3, 7, 4

REACHES, THRIFTS, ARRIVALS = (0.8, 0.8, 1.0), (0.03, 0.1, 0.3), (0.15, 0.7)
"""What new lanes get. Arrivals are shares of a trial."""

STYLES = np.array([[0.8, 0.3], [0.85, 0.1], [0.92, 0.03], [1, 0.01]])
"""The reach and the thrift that each path is then given, from gentle to hasty."""

OVERRUN = 1.2
"""A plan is this much longer than a trial, since its last steps care nothing for holding on."""

BATCH, POLISH, PROGRESS = 10, 25, 0.03

BATCHES, PLAIN_BATCHES = 20, 5
"""At most. With GPs alone, a path that is not found soon lies beyond the data."""

NARROW, MANY_STATES, LONGEST = 0.3, 9, 400


def suits(brief: StepBrief) -> bool:
    """Whether one path can serve, and is the better way.

    Every trial must begin about alike and want the same. The model must hold far from the data, as
    mechanics do, or have too many states for a race.
    """
    problem, model, cost = brief.problem, brief.dynamics, brief.objective.cost
    plain = isinstance(cost, Mixture) and all(well.shape != "obstacle" for well in cost.wells)
    if not plain or problem.goals or problem.state.bounded or model.memory.positions or model.known:
        return False
    if problem.steps > LONGEST or not (model.mechanics or len(problem.state) >= MANY_STATES):
        return False
    spread = np.linalg.norm(model.encoder(brief.starts(64)).std(axis=1))
    return bool(spread < NARROW * np.sqrt(len(problem.state)))


def plan(brief: StepBrief) -> tuple[Terms, list[Plans]]:
    """The cheapest path of each style, and two more, one lane each."""
    terms = _terms(brief)
    world, plans, found = jax.device_put(terms), _recalling(brief, _blank(brief, terms)), []
    batches = BATCHES if brief.dynamics.mechanics else PLAIN_BATCHES
    for batch in range(1, batches + 1):
        before, plans = plans, jax.device_get(improve(world, plans, BATCH))
        found += [take(plans, (..., [lane])) for lane in np.flatnonzero(plans.whole)]
        brief.note(batch * BATCH, min(_costs(brief, each).min() for each in (plans, *found)))
        if len(found) >= ENOUGH or batch == batches:
            break
        # A lane that has arrived, or is stuck, makes way for a new start.
        stuck = (plans.window[1] == before.window[1]) & ~(plans.loss < (1 - PROGRESS) * before.loss)
        plans = jax.tree.map(partial(np.where, stuck | plans.whole), _blank(brief, terms), plans)

    pool = jax.tree.map(lambda *lanes: np.concatenate(lanes, -1), *found) if found else plans
    best = np.resize(_costs(brief, pool).argsort()[:WANTED], WANTED)
    plans = take(pool, (..., np.tile(best, len(STYLES))))
    reach, thrift = STYLES.repeat(WANTED, 0).T
    reach = np.maximum(reach, plans.reach)
    outputs, fresh = np.arctanh(plans.efforts / reach), np.zeros(LANES)
    plans = replace(
        plans, reach=reach, thrift=thrift, outputs=outputs, pace=fresh, loss=fresh + np.inf
    )
    plans = replace(plans, window=np.maximum(plans.window, [[0], [len(outputs)]]))
    plans = replace(jax.device_get(improve(world, plans, 1)), pace=fresh + 1)
    plans = jax.device_get(improve(world, plans, POLISH))
    costs = _costs(brief, plans)
    brief.note(brief.trace[-1][0] + POLISH, costs.min())
    ranked = costs.reshape(len(STYLES), -1).argsort(axis=1) + WANTED * np.c_[: len(STYLES)]
    lanes = [lane for lane in ranked.T.ravel()[: len(STYLES) + 2] if np.isfinite(costs[lane])]
    return terms, [take(plans, (..., lane)) for lane in lanes]


def _terms(brief: StepBrief) -> Terms:
    model, space = brief.dynamics, brief.problem.state
    starts, angles = brief.starts(256), list(space.angle_indices)
    start = starts.mean(axis=1, keepdims=True)
    start[angles] = np.angle(np.exp(1j * starts[angles]).mean(axis=1, keepdims=True))
    scale = np.append(model.encoder.scale, np.ones(model.memory.size))
    speeds = np.isin(range(len(scale)), space.indices(space.rates.values()))
    first = np.vstack([start, model.memory.start(start)])
    return Terms(model, brief.objective, first, np.where(scale > 0, scale, 1), speeds)


def _blank(brief: StepBrief, terms: Terms) -> Plans:
    """Random outputs, each held for a while."""
    problem, rng, steps = brief.problem, brief.rng, round(OVERRUN * brief.problem.steps)
    holds = np.exp(rng.uniform(0, np.log(max(steps / 6, 2)), LANES))
    knots = (np.arange(steps)[:, None] / holds).astype(int)[:, None]
    outputs = np.take_along_axis(rng.normal(0, 0.5, (steps, len(problem.action), LANES)), knots, 0)
    arrivals = (rng.uniform(*ARRIVALS, LANES) * problem.steps).astype(int)
    return Plans.blank(
        rng.choice(REACHES, LANES), rng.choice(THRIFTS, LANES), arrivals, outputs, len(terms.first)
    )


def _recalling(brief: StepBrief, plans: Plans) -> Plans:
    """A few lanes replay the last trial until it came near its best. Random starts alone may miss
    the way that it took, and a quick policy with a flaw would then never be mended."""
    trial = brief.trials[-1].until(brief.problem.steps)
    costs = step_costs(brief.objective.cost, trial)
    if brief.last and np.isfinite([*costs, *trial.actions.flat]).all():
        arrival = np.argmax(costs <= costs.min() + 0.1 * np.ptp(costs))
        efforts = brief.problem.action.normalise(trial.actions[:arrival].T).T[..., None]
        outputs, window = plans.outputs[..., :RECALLED], plans.window[:, :RECALLED]
        outputs[:arrival] = np.arctanh(np.clip(efforts / plans.reach[:RECALLED], -0.98, 0.98))
        outputs[arrival:] = 0
        window += arrival - window[0]
    return plans


def _costs(brief: StepBrief, plans: Plans) -> np.ndarray:
    objective = brief.objective
    taken = objective.middle + objective.half * plans.efforts
    costs = objective.cost(plans.after[:, : objective.readings], taken)[: brief.problem.steps]
    return np.where(np.isfinite(plans.loss), costs.mean(axis=0), np.inf)
