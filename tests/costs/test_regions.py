from dataclasses import replace

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fewtries as ft
from fewtries.costs import Box, Saturating, Sphere, evaluate, locate
from fewtries.learning.origins import function_digests

AIM = Saturating({"x": 1, "y": 0}, 0.5)
WALL = Box(low={"x": 0.4, "y": -0.3}, high={"y": 0.1, "x": 0.6})
POST = Sphere(centre={"x": 0.5, "y": 1}, radius=0.2)
PLANE = ft.Problem(
    state=ft.Space(["x", "y", "vx", "vy"], rates={"x": "vx", "y": "vy"}),
    action=ft.Space(["ax", "ay"], low=-2, high=2),
    dt=0.1,
    duration=4.0,
    cost=AIM + WALL,
)
TOML = """
dt = 0.1
duration = 4.0
state = { names = ["x", "y", "vx", "vy"] }
action = { names = ["ax", "ay"], low = -2, high = 2 }
[[cost]]
type = "box"
low = { x = 0.4, y = -0.3 }
high = { x = 0.6, y = 0.1 }
[[cost]]
type = "sphere"
centre = { x = 0.5, y = 1 }
radius = 0.2
weight = 3
[[cost]]
target = { x = 1, y = 0 }
width = 0.5
"""
places = st.floats(-0.5, 1.5)


def distance(state, action):
    return (state[0] - 1) ** 2 + state[1] ** 2


def columns(*points):
    """As states and actions."""
    states = np.array([[*point, 0, 0][:4] for point in points], float).T
    return states, np.zeros((2, len(points)))


def depths(cost, *points, **changes):
    return locate(replace(PLANE, cost=cost, **changes)).intrusions(*columns(*points))[0]


@given(places, places)
def test_inside_is_a_violation_with_a_bounded_cost_and_outside_is_free(x, y):
    inside = [0.4 < x < 0.6 and -0.3 < y < 0.1, np.hypot(x - 0.5, y - 1) < 0.2]
    for region, wanted in zip([WALL, POST], inside, strict=True):
        cost, point = locate(replace(PLANE, cost=3 * region)), columns((x, y))
        assert (cost.intrusions(*point)[0] > 0) == (cost(*point) > 0) == wanted
        assert 0 <= cost(*point) < cost.ceiling == 3


def test_a_depth_is_in_halves_of_the_smallest_half_size():
    assert depths(WALL, (0.35, 0), (0.5, 0.2), (0.63, 0.14)) == pytest.approx([-1, -2, -1])
    assert depths(WALL, (0.399, -0.1), (0.401, -0.1)) == pytest.approx([-0.02, 0.02], rel=1e-3)
    assert depths(POST, (0.5, 1.3), (0.6, 1), (0.5, 1)) == pytest.approx([-1, 1, 2], abs=1e-5)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("region", [WALL, POST])
def test_jax_agrees_with_numpy_and_has_finite_slopes_at_edges_and_centres(region, dtype):
    cost = locate(replace(PLANE, cost=AIM + region))
    states, actions = columns((0.5, -0.1), (0.4, 0), (0.6, 0.1), (0.5, 1), (0.5, 1.2), (1e3, 0))
    states, actions = states[None].astype(dtype), actions[None].astype(dtype)

    def total(states):
        parts = cost(states, actions), cost.surrogate(states, actions)
        return sum(
            [*parts, cost.guide(states, actions, states[0]), *cost.intrusions(states, actions)]
        )

    with jax.enable_x64(dtype is np.float64):
        assert np.asarray(jax.jit(total)(states)) == pytest.approx(total(states), 1e-5, 1e-4)
        assert np.isfinite(jax.jit(jax.grad(lambda states: total(states).sum()))(states)).all()


def test_the_middle_of_a_wall_slopes_towards_its_nearer_end():
    assert (np.diff(depths(WALL, *[(0.5, y) for y in np.linspace(-0.1, 0.2, 10)])) < 0).all()


def test_a_region_changes_no_stand_in_outside_it():
    plain, walled = (locate(replace(PLANE, cost=cost)) for cost in (AIM, AIM + WALL + POST))
    point = columns((0.3, 0))
    assert walled.surrogate(*point) == plain.surrogate(*point)
    assert walled.guide(*point, point[0]) == plain.guide(*point, point[0])


@pytest.mark.parametrize("region", [Box({"a": 3}, {"a": 3.4}), Sphere({"a": 3.2}, 0.2)])
def test_an_angle_is_inside_on_any_turn(region):
    state = ft.Space(["a", "b", "c", "d"], angles=["a"])
    found = depths(
        region, (3.3, 0), (3.3 - 2 * np.pi, 0), (3.3 + 4 * np.pi, 0), (0, 0), state=state
    )
    assert found[:3] == pytest.approx(found[0]) and found[0] > 0 > found[3]


@pytest.mark.parametrize("region", [Box({"x": "a"}, {"x": "b"}), Sphere({"x": "a"}, 0.3)])
def test_a_bound_or_a_centre_may_name_a_goal(region):
    points = (1.2, 0, 1, 2), (1.2, 0, 2, 3), (1.2, 0, 0, 0), (1.5, 0, 2, 1)
    roles = {"state": ft.Space(["x", "v", "a", "b"]), "goals": dict.fromkeys("ab", ft.Range(0, 3))}
    assert (depths(region, *points, **roles) > 0).tolist() == [True, False, False, False]


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: Box({"x": 0}, {"x": 1, "y": 1}), "both a low and a high for 'y'"),
        (lambda: Box({"x": 1}, {"x": 0}), "low must be below its high"),
        (lambda: Box({"x": "y"}, {"x": "y"}), "low must be below its high"),
        (lambda: Box({"x": 0}, {"x": np.inf}), "high of 'x' must be one finite number"),
        (lambda: Box([0], [1]), "low must map names"),
        (lambda: Sphere({"x": 0}, 0), "radius must be one finite number above 0"),
        (lambda: Sphere({"z": 0}, 1), "Unknown name in the cost 'z'"),
        (lambda: Sphere({"x": "aim"}, 1), "Unknown goal 'aim'"),
        (lambda: distance + Sphere({"z": 0}, 1), "Unknown name in the cost 'z'"),
        (lambda: WALL + 1, "can be added to a cost; got 1"),
        (lambda: WALL + (lambda state, action: state), "must return one number"),
    ],
)
def test_a_bad_region_is_refused_before_any_trial(make, words):
    with pytest.raises(ft.InputError, match=words):
        ft.Learner(replace(PLANE, cost=make()))


@pytest.mark.parametrize(
    ("cost", "name"),
    [(AIM + WALL, "a Box"), (POST, "a Sphere"), (AIM + distance, "a cost function")],
)
def test_pilco_refuses_them_by_name(cost, name):
    with pytest.raises(ft.InputError, match=f"no closed form for {name}"):
        ft.Learner(replace(PLANE, cost=cost), recipe="pilco")


def test_they_are_restored_from_a_run(tmp_path):
    problem = replace(PLANE, cost=AIM + 2 * WALL + POST)
    ft.Learner(problem, directory=tmp_path).close()
    with ft.tasks.reopen(tmp_path) as job:
        assert job.learner().problem == problem and job.learner().limited


def test_they_are_read_from_toml(tmp_path):
    (path := tmp_path / "task.toml").write_text(TOML)
    task = ft.tasks.load(path)
    assert task.problem.cost == WALL + 3 * POST + AIM and task.success.target == AIM.target
    for text, words in [
        (TOML.replace("centre", "center"), "Did you mean 'centre'"),
        (TOML.replace("radius = 0.2", ""), "'radius' is missing"),
        (TOML.rpartition("[[cost]]")[0], "with a target"),
    ]:
        path.write_text(text)
        with pytest.raises(ft.InputError, match=words):
            ft.tasks.load(path)


def test_a_function_is_added_to_obstacles_in_either_order():
    point = columns((0.5, 0), (3 + 1e-9, 0))
    wall = locate(replace(PLANE, cost=WALL))
    for cost in (distance + WALL, WALL + distance, sum([WALL, distance])):
        located = locate(replace(PLANE, cost=2 * cost))
        wanted = 2 * (distance(*point) + wall(*point))
        assert evaluate(located, *point) == pytest.approx(wanted, rel=1e-12)
        assert np.array_equal(located.intrusions(*point), wall.intrusions(*point))
        assert located.ceiling == np.inf


def test_a_sum_with_a_function_is_stored_as_one_and_known_by_all_of_its_terms(tmp_path):
    def digest(cost):
        return function_digests(replace(PLANE, cost=cost), ft.Recipe())["cost"]

    other = lambda state, action: jnp.abs(state[0])  # noqa: E731
    costs = [distance, distance + WALL, distance + 2 * WALL, distance + POST, other + WALL]
    assert len(set(map(digest, costs))) == len(costs)
    assert digest(distance + WALL) == digest(WALL + distance)

    with ft.Learner(replace(PLANE, cost=distance + WALL), directory=tmp_path) as learner:
        learner.tell(ft.Trial([[0.5, 0, 0, 0]] * 2, [[0, 0]]))
    assert '"cost": "function"' in (tmp_path / "manifest.json").read_text()
    with ft.tasks.reopen(tmp_path) as job:
        assert not job.learner().limited
    with pytest.raises(ft.InputError, match="The cost has changed"):
        ft.Learner(replace(PLANE, cost=distance + POST), directory=tmp_path)


@pytest.mark.parametrize("aim", [AIM, distance])
def test_a_point_mass_goes_round_a_box(aim):
    problem = replace(PLANE, cost=aim + WALL)
    system = ft.systems.Simulation(
        problem, lambda s, a: [*s[2:], a[0] - 0.5 * s[2], a[1] - 0.5 * s[3]], 0, 0.002, 0.002
    )
    system.run(ft.learn(problem, system, trials=2))
    assert system.truth[-1, :2] == pytest.approx([1, 0], abs=0.05)
    assert depths(WALL, *system.truth).max() < 0
