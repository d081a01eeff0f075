"""Task files, and the loop by files, for a robot that does not run Python."""

import os
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fewtries.cli.display import Display
from fewtries.cli.options import Logs, Reading, pairs

if TYPE_CHECKING:
    from fewtries.learning import Learner
    from fewtries.policies import Controller
    from fewtries.tasks import Job


def init(
    robot: Path, /, out: Path | None = None, hand: str | None = None, json: bool = False
) -> None:
    """Write a task file for an arm, with its joints, limits and bounds filled in.

    Args:
        robot: An MJCF or URDF file.
        out: The task file. By default the robot's name with .toml, in this folder.
        hand: The site or body that reaches for the target. By default the arm's last.
        json: Print the result as JSON, and nothing else, on standard output.
    """
    with Display(json) as display:
        from fewtries.core import InputError
        from fewtries.core.robot_file import read_robot
        from fewtries.tasks.template import task_for

        if (out := (out or Path(f"{robot.stem}.toml")).expanduser()).exists():
            raise InputError(f"{out} exists, and is left as it is. Give another name with --out.")
        way = Path(os.path.relpath(robot.expanduser().resolve(), out.resolve().parent)).as_posix()
        out.write_text(task_for(read_robot(robot), way, hand), encoding="utf-8")
        display.result(
            {"task": str(out)}, f"The task is {out}. Check it, and run: fewtries learn {out}"
        )


def ask(
    run: Path,
    /,
    task: str | None = None,
    seed: int | None = None,
    format: str = "c",
    out: Path | None = None,
    safe: tuple[str, ...] = (),
    max_risk: float | None = None,
    json: bool = False,
) -> None:
    """Write the controller to try next: one that explores, and then the best that is known.

    If that is too risky, it is a more careful one that teaches the model more.

    Args:
        run: The run's folder.
        task: A TOML file or a built-in name, to begin a new run.
        seed: Of a new run. By default 0.
        format: c, onnx or numpy.
        out: The file. By default RUN/policy.c, .onnx or .py.
        safe: The action for a state that is not finite: a number for each, NAME=VALUE, or hold.
            By default zero, and where that is out of bounds the last action.
        max_risk: The greatest predicted chance that the trial passes a limit or hits an obstacle.
            By default that of the run, or else 0.02.
        json: Print the result as JSON, and nothing else, on standard output.
    """
    with Display(json) as display:
        from fewtries.core import InputError, lookup
        from fewtries.exporting import FORMATS, export

        suffix = lookup(FORMATS, format, "format")[1]
        with _opened(run, task, seed, max_risk) as job:
            learner, out = job.learner(), out or run.expanduser() / f"policy{suffix}"
            if learner.problem.rewarded:
                raise InputError("Logs bring no rewards, so use `fewtries learn` for this task.")
            export(controller := learner.ask(), out, format, _action(safe))
            facts, words = _expected(learner, controller) if learner.informed else ({}, "explores.")
        result = {"policy": str(out), "exploring": not learner.informed, **facts}
        display.result(result, f"{out} {words}")


def _expected(learner: "Learner", offered: "Controller") -> tuple[dict[str, Any], str]:
    """What the model expects of the controller on offer, as data and as the rest of a sentence."""
    from fewtries.diagnosis.novelty import in_words, novelty
    from fewtries.diagnosis.verdict import caution

    best, forecast, warning = learner.forecast, learner.next_forecast, caution(learner)
    facts: dict[str, Any] = {"careful": forecast != best, "best": asdict(best)}
    if not forecast:
        return facts, f"explores. {warning}"
    distances = novelty(learner, offered)
    facts |= {"predicted_cost": forecast.cost, "risk": forecast.risk, "novelty": distances}
    words = f"has a predicted cost of {forecast.cost:.3g}. {in_words(distances)}"
    risk = warning or f"Its risk of a violation is {forecast.risk:.1%}." * (forecast.risk > 0)
    return facts, f"{words} {risk}".rstrip()


def export(
    run: Path,
    /,
    format: str = "c",
    out: Path | None = None,
    task: str | None = None,
    policy: int | None = None,
    safe: tuple[str, ...] = (),
    json: bool = False,
) -> None:
    """Write a run's policy as a file that runs without fewtries.

    Args:
        run: The run's folder.
        format: c, onnx or numpy.
        out: The file. By default RUN/policy.c, .onnx or .py.
        task: The task, if the run was made in Python with functions.
        policy: The number of a stored policy, as in policy-0002.npz. By default the final one.
        safe: The action for a state that is not finite: a number for each, NAME=VALUE, or hold.
            By default zero, and where that is out of bounds the last action.
        json: Print the result as JSON, and nothing else, on standard output.
    """
    with Display(json) as display:
        from fewtries import exporting, tasks
        from fewtries.core import InputError, lookup

        out = out or run.expanduser() / f"policy{lookup(exporting.FORMATS, format, 'format')[1]}"
        with tasks.reopen(run, task) as job:
            if not (learner := job.learner()).informed and policy is None:
                raise InputError(
                    f"The run in {run} has no policy, since it has no trial to learn from. "
                    f"`fewtries ask` writes a controller that explores, and `fewtries tell` adds "
                    f"its trial."
                )
            exporting.export(learner.controller(policy), out, format, _action(safe))
        display.result({"policy": str(out)}, f"The policy is {out}.")


def tell(
    run: Path,
    logs: tuple[Path, ...],
    /,
    task: str | None = None,
    seed: int | None = None,
    failed: bool = False,
    json: bool = False,
    reading: Logs = Reading(),  # noqa: B008
) -> None:
    """Add the trials in some logs to a run. One that it already holds is not added again.

    If that one has grown, or is now told as failed, it is updated.

    Args:
        run: The run's folder.
        logs: CSV and other text tables, spreadsheets, npz, MATLAB, Parquet or ULog files, LeRobot
            data sets, or ROS and MCAP bags.
        task: A TOML file or a built-in name, to begin a new run.
        seed: Of a new run. By default 0.
        failed: The trials ended early because something went wrong.
        json: Print the result as JSON, and nothing else, on standard output.
    """
    with Display(json) as display, _opened(run, task, seed) as job:
        from fewtries.core import InputError

        if not logs:
            raise InputError("Name at least one log.")
        trials = [replace(t, failed=failed) for log in logs for t in reading.trials(job.plain, log)]
        held = {record.number for record in job.learner().history}
        told = {record.number: record for record in job.learner().tell_new(trials)}
        display.trials([("", record) for record in told.values()])
        added = [asdict(record) for number, record in told.items() if number not in held]
        updated = [asdict(record) for number, record in told.items() if number in held]
        known = len(trials) - len(told)
        display.result(
            {"added": added, "updated": updated, "known": known},
            f"Trials added: {len(added)}. "
            + f"Updated: {len(updated)}. " * bool(updated)
            + f"Already in the run: {known}.",
        )


def _action(texts: tuple[str, ...]) -> Any:
    if any("=" in text for text in texts):
        return pairs(texts, "--safe")
    return texts[0] if len(texts) == 1 else texts or None


def _opened(run: Path, task: str | None, seed: int | None, max_risk: float | None = None) -> "Job":
    from fewtries import InputError, tasks
    from fewtries.learning.manifest import read_manifest

    if read_manifest(run.expanduser()):
        if seed not in (None, (job := tasks.reopen(run, task)).seed):
            raise InputError(
                f"The run in {run} has the seed {job.seed}. Leave --seed out, or begin a new run."
            )
        job.max_risk = max_risk
        return job
    if not task:
        raise InputError(f"There is no run in {run}. Begin one with --task FILE.")
    return tasks.Job(tasks.load(task), seed or 0, run, max_risk=max_risk)
