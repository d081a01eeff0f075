"""Commands on recordings alone."""

from math import inf
from pathlib import Path
from typing import Any, Literal

from fewtries.cli.display import Display
from fewtries.cli.options import Logs, Reading


def check(
    task: str,
    logs: tuple[Path, ...],
    /,
    seconds: Literal["all"] | float | None = None,
    train: int | None = None,
    first: float | None = None,
    recipe: str = "default",
    json: bool = False,
    reading: Logs = Reading(),  # noqa: B008
) -> None:
    """See how well the model predicts recordings that it has not seen, beside simple models.

    Args:
        task: A TOML file or a built-in name.
        logs: The recordings. Each is held out in turn.
        seconds: How far ahead to predict, by default 10 steps; `all` runs each log free, after a
            warm-up. For one shot, how much of a flight is given.
        train: Learn from the first so many logs, and predict the others.
        first: Use only the first so many seconds of each log, up to its first gap.
        recipe: default, mc-pilco or pilco.
        json: Print the result as JSON, and nothing else, on standard output.
    """
    with Display(json) as display:
        from fewtries import diagnosis, tasks
        from fewtries.core import number

        loaded = tasks.Job(tasks.load(task)).plain
        steps = (
            None
            if first is None
            else max(round(number(first, "--first", above=0) / loaded.problem.dt), 1)
        )
        recordings = {str(log): reading.trials(loaded, log) for log in logs}
        if steps:
            recordings = {name: [trials[0].until(steps)] for name, trials in recordings.items()}
        ahead = inf if seconds == "all" else seconds
        result = diagnosis.check(loaded.problem, recordings, ahead, train, recipe)
        display.result(result, _table(result, bool(loaded.problem.shot)))


def _table(result: dict[str, Any], shot: bool) -> str:
    best, seconds = result["best_baseline"], result["seconds"]
    columns = {"model": "model", **({} if shot else {"ARX": "ARX"}), "baseline": best}
    lines = ["".join(f"{title:>9}" for title in columns) + "  in band  delay  recording"]
    for row in [*result["recordings"], {**result, "delay": "", "recording": "mean"}]:
        errors = "".join(f"{row['errors'][key]:9.3g}" for key in columns.values())
        lines.append(f"{errors}  {row['coverage']:7.0%}  {row['delay']:5}  {row['recording']}")
    when = "over a free run" if seconds == inf else f"after {seconds:.3g} s"
    what = (
        f"at the event, from the first {seconds:.3g} s"
        if shot
        else f"the RMS of the states other than speeds, {when}"
    )
    lines.append(f"Errors are {what}. The band should hold 95%. The best baseline is: {best}.")
    return "\n".join(lines)


def track(
    recording: Path,
    /,
    tag: float,
    size: float,
    colour: tuple[int, int, int] | None = None,
    pixel: tuple[int, ...] | None = None,
    camera: tuple[float, float, float, float] | None = None,
    nearest: float = 0.3,
    rate: float | None = None,
    depth_unit: float = 0.001,
    out: Path = Path("flights.csv"),
    json: bool = False,
) -> None:
    """Turn RGB-D footage of throws into flights in the ground frame, with a preview video.

    Args:
        recording: A bag, or a folder of colour and depth images.
        tag: The width of the black square of the AprilTag on the floor, in metres.
        size: The ball's diameter, in metres.
        colour: The ball's red, green and blue, from 0 to 255.
        pixel: Or a pixel on the ball: its column, its row, and its frame if not the first.
        camera: FX FY CX CY, if the recording does not state them.
        nearest: Depths under this many metres are errors.
        rate: Frames in a second, for images that are not named by their times.
        depth_unit: Metres in one step of a depth image.
        out: The table of flights. The preview goes beside it, as MP4.
        json: Print the result as JSON, and nothing else, on standard output.
    """
    with Display(json) as display:
        from fewtries import InputError, vision

        if pixel is not None and (len(pixel) not in (2, 3) or min(pixel) < 0):
            raise InputError(
                "--pixel takes a column, a row and perhaps a frame, each counted from 0."
            )
        matrix = camera and [[camera[0], 0, camera[2]], [0, camera[1], camera[3]], [0, 0, 1]]
        preview = out.with_suffix(".mp4")
        flights = vision.track(
            recording, tag, size, colour, pixel, matrix, nearest, rate, depth_unit, preview
        )
        vision.write_flights(out, flights)
        display.result(
            {"flights": len(flights), "out": str(out), "preview": str(preview)},
            f"Flights found: {len(flights)}. They are in {out}, and the preview is {preview}.",
        )
