"""The thesis's lab experiment, end to end: python -m benchmarks.lab [--seeds A B] [--keep FOLDER].

Two people throw a golf ball to each other in front of a depth camera. The footage is rendered, with
noise, holes and outliers. It is tracked, and the flights alone teach the simulated arm to throw.
"""

import json
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter

import cv2
import numpy as np
import tyro
from scipy.integrate import solve_ivp

from fewtries import Learner, tasks, vision
from fewtries.scenes.camera import Camera
from fewtries.scenes.toss import BALLS
from fewtries.vision.tags import upright_tag

RATE, TAG, RED, BALL = 60, 0.3, (220, 40, 30), BALLS["golf"]
CAMERA = Camera([0.1, -2.6, 1.5], np.array([0, 0, 0.75]), 58, (640, 480))
DRAG = 0.5 * 1.204 * 0.47 * np.pi * BALL.radius**2 / BALL.mass


def path(throws: int, rng: np.random.Generator) -> np.ndarray:
    """The ball in each frame: held still, thrown across, caught, and out of sight for a moment."""

    def fall(_: float, s: np.ndarray) -> list[float]:
        return [*s[3:], *([0, 0, -9.81] - DRAG * np.linalg.norm(s[3:]) * s[3:])]

    rows = []
    for k in range(throws):
        side, seconds = (-1) ** k, rng.uniform(0.55, 0.75)
        start, end = (rng.normal([0.8 * s, 0, 1.0], [0.1, 0.15, 0.08]) for s in (-side, side))
        speed = (end - start) / seconds + [0, 0, 9.81 * seconds / 2]
        times = np.arange(0, seconds, 1 / RATE)
        flight = solve_ivp(fall, (0, seconds), [*start, *speed], t_eval=times, rtol=1e-9).y[:3].T
        rows += [*[flight[0]] * 5, *flight, *[flight[-1]] * 5, *[[np.nan] * 3] * 3]
    return np.array(rows)


def _rays(fineness: int = 1) -> np.ndarray:
    columns, rows = ((np.arange(n * fineness) + 0.5) / fineness - 0.5 for n in (640, 480))
    pixels = np.dstack([*np.meshgrid(columns, rows), np.ones((len(rows), len(columns)))])
    return pixels @ np.linalg.inv(CAMERA.matrix).T @ CAMERA.axes.T


def room() -> tuple[np.ndarray, np.ndarray]:
    """A floor with the tag at its origin, and a wall."""
    tag, rays = upright_tag(), _rays(3)
    floor = -CAMERA.eye[2] / np.minimum(rays[..., 2], -1e-9)
    wall = (1.5 - CAMERA.eye[1]) / rays[..., 1]
    depth = np.minimum(floor, wall)
    cells = np.floor((CAMERA.eye + rays * depth[..., None])[..., :2] * [8, -8] / TAG + 5).astype(
        int
    )
    grey, on_tag = np.where(floor < wall, 150, 190), ((cells >= 0) & (cells < 10)).all(axis=2)
    grey[on_tag] = tag[cells[on_tag, 1], cells[on_tag, 0]]
    grey = cv2.resize(grey.astype(np.uint8), (640, 480), interpolation=cv2.INTER_AREA)
    return np.dstack([grey] * 3), depth[1::3, 1::3]


def film(points: np.ndarray, rng: np.random.Generator) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Colours, and depths in millimetres with noise of sd 5 mm and 3% holes. In a tenth of the
    frames the ball's depth is an outlier: near the lens, or up to half a metre off."""
    (backdrop, distance), rays = room(), _rays()
    grains = [
        (1000 * distance + rng.normal(0, 5, distance.shape)) * (rng.random(distance.shape) > 0.03)
        for _ in range(8)
    ]
    for point in points:
        rgb, depth = backdrop.copy(), grains[rng.integers(8)].astype(np.uint16)
        if np.isfinite(point).all():
            x, y, z = CAMERA.matrix @ CAMERA.axes.T @ (offset := point - CAMERA.eye)
            near = np.s_[
                max(int(y / z) - 12, 0) : int(y / z) + 13, max(int(x / z) - 12, 0) : int(x / z) + 13
            ]
            a, b = np.sum(rays[near] ** 2, axis=2), rays[near] @ offset
            inside = (square := b**2 - a * (offset @ offset - BALL.radius**2)) > 0
            found = (b - np.sqrt(np.abs(square)))[inside] / a[inside] + rng.normal(
                0, 0.005, inside.sum()
            )
            found += rng.normal(0, 0.003) + rng.choice(
                [0, 0.2 - z, rng.uniform(-0.5, 0.5)], p=[0.9, 0.05, 0.05]
            )
            rgb[near][inside] = RED
            depth[near][inside] = 1000 * found * (rng.random(len(found)) > 0.03)
        yield rgb, depth


def record(folder: Path, throws: int, seed: int) -> np.ndarray:
    """Write the footage as images, and return the truth."""
    points = path(throws, rng := np.random.default_rng(seed))
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "camera_info.json").write_text(json.dumps({"K": CAMERA.matrix.ravel().tolist()}))
    for i, (rgb, depth) in enumerate(film(points, rng)):
        cv2.imwrite(str(folder / f"color_{i}.png"), rgb[..., ::-1])
        cv2.imwrite(str(folder / f"depth_{i}.png"), depth, [cv2.IMWRITE_PNG_COMPRESSION, 0])
    return points


def error(flights: list, truth: np.ndarray) -> float:
    """The RMS distance of the smoothed flights from the truth."""
    errors = np.vstack([f.smooth - truth[np.rint(f.times * RATE).astype(int)] for f in flights])
    return np.sqrt(np.mean(np.sum(errors**2, axis=1)))


def main(seeds: tuple[int, int] = (500, 502), keep: Path | None = None) -> None:
    task = tasks.load("toss-prompt")
    for seed in range(seeds[0], seeds[1] + 1):
        with TemporaryDirectory() as name:
            folder = (keep or Path(name)) / str(seed)
            truth, began = record(folder / "footage", 22, seed), perf_counter()
            options = {"colour": RED, "rate": RATE, "preview": folder / "flights.mp4"}
            flights = vision.track(folder / "footage", TAG, 2 * BALL.radius, **options)
            speed = len(truth) / (perf_counter() - began)
            vision.write_flights(folder / "flights.csv", flights)
            learner = Learner(task.problem, seed)
            for trial in task.trials_in(folder / "flights.csv"):
                learner.tell(trial)
        hits = tasks.evaluate(task, learner, task.system(seed), 100, seed)["success_rate"]
        print(
            f"seed {seed}: {len(flights)} flights, {1000 * error(flights, truth):.1f} mm RMS, "
            f"{speed:.0f} frames a second, {hits:.0%} hits"
        )


if __name__ == "__main__":
    tyro.cli(main)
