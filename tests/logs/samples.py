"""A pendulum's swing, as a table that the tests save in many ways."""

import numpy as np
import pandas as pd

import fewtries as ft

PENDULUM = ft.Problem(
    state=ft.Space(["theta", "omega"], angles=["theta"], rates={"theta": "omega"}),
    action=ft.Space(["torque"], low=-2.5, high=2.5),
    dt=0.05,
    duration=4.0,
    cost=ft.costs.Saturating({"theta": np.pi}, 1),
)
TIMES = np.arange(81) * 0.05
SWING = pd.DataFrame(
    {
        "time": TIMES,
        "theta": 1.2 * np.sin(3 * TIMES),
        "omega": 3.6 * np.cos(3 * TIMES),
        "torque": np.random.default_rng(0).uniform(-2.5, 2.5, 81),
    }
)
DEGREES = 180 / np.pi


def read(folder, table, problem=PENDULUM, encoding="utf-8", **options):
    text = table if isinstance(table, str) else table.to_csv(index=False)
    (path := folder / "log.csv").write_bytes(text.encode(encoding))
    return ft.read_log(path, problem, **options)


def headed(header, factors=1):
    return f"{header}\n{(SWING * factors).to_csv(index=False, header=False)}"


def assert_swings(trials, count=1, lost=(), tolerance=1e-9):
    """Each trial is the swing, but for the `lost` rows."""
    expected = SWING.to_numpy(copy=True)
    expected[list(lost)] = np.nan
    assert len(trials) == count
    for trial in trials:
        np.testing.assert_allclose(trial.states, expected[:, 1:3], atol=tolerance)
        np.testing.assert_allclose(trial.actions, expected[:-1, 3:], atol=tolerance)
