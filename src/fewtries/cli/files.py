"""The loop by files, for a robot that does not run Python."""

from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING

from fewtries.cli.display import Display
from fewtries.cli.options import Logs, Reading

if TYPE_CHECKING:
    from fewtries.tasks import Job


def ask(
    run: Path,
    /,
    task: str | None = None,
    seed: int = 0,
    format: str = "c",
    out: Path | None = None,
    json: bool = False,
) -> None:
    """Write the controller to try next: a random one at first, and then the best that is known.

    Args:
        run: The run's folder.
        task: A TOML file or a built-in name, to begin a new run.
        seed: Of a new run.
        format: c, onnx or numpy.
        out: The file. By default RUN/policy.c, .onnx or .py.
        json: Print the result as JSON, and nothing else, on standard output.
    """
    with Display(json) as display:
        from fewtries.core import lookup
        from fewtries.diagnosis.novelty import in_words, novelty
        from fewtries.exporting import FORMATS, export

        suffix = lookup(FORMATS, format, "format")[1]
        with _opened(run, task, seed) as job:
            learner, out = job.learner(), out or run.expanduser() / f"policy{suffix}"
            export(learner.ask(), out, format)
            result = {"policy": str(out), "exploring": not learner.informed}
            words = f"{out} explores."
            if learner.informed:
                forecast, distances = learner.forecast, novelty(learner)
                result |= {
                    "predicted_cost": forecast.cost,
                    "risk": forecast.risk,
                    "novelty": distances,
                }
                words = f"{out} has a predicted cost of {forecast.cost:.3g}. {in_words(distances)}"
                words += f" Its risk of a violation is {forecast.risk:.1%}." * (forecast.risk > 0)
        display.result(result, words)


def export(
    run: Path,
    /,
    format: str = "c",
    out: Path | None = None,
    task: str | None = None,
    json: bool = False,
) -> None:
    """Write a run's policy as a file that runs without fewtries.

    Args:
        run: The run's folder.
        format: c, onnx or numpy.
        out: The file. By default RUN/policy.c, .onnx or .py.
        task: The task, if the run was made in Python with functions.
        json: Print the result as JSON, and nothing else, on standard output.
    """
    with Display(json) as display:
        from fewtries import exporting, tasks
        from fewtries.core import lookup

        out = out or run.expanduser() / f"policy{lookup(exporting.FORMATS, format, 'format')[1]}"
        with tasks.reopen(run, task) as job:
            exporting.export(job.learner().ask(), out, format)
        display.result({"policy": str(out)}, f"The policy is {out}.")


def tell(
    run: Path,
    logs: tuple[Path, ...],
    /,
    task: str | None = None,
    seed: int = 0,
    failed: bool = False,
    json: bool = False,
    reading: Logs = Reading(),  # noqa: B008
) -> None:
    """Add the trials in some logs to a run. One that it already holds is not added again.

    Args:
        run: The run's folder.
        logs: CSV, TSV, npz or MATLAB files, or bags.
        task: A TOML file or a built-in name, to begin a new run.
        seed: Of a new run.
        failed: The trials ended early because something went wrong.
        json: Print the result as JSON, and nothing else, on standard output.
    """
    with Display(json) as display, _opened(run, task, seed) as job:
        from fewtries.core import InputError

        if not logs:
            raise InputError("Name at least one log.")
        trials = [replace(t, failed=failed) for log in logs for t in reading.trials(job.plain, log)]
        added = job.learner().tell_new(trials)
        display.trials([("", record) for record in added])
        display.result(
            {"added": [asdict(record) for record in added], "known": len(trials) - len(added)},
            f"Trials added: {len(added)}. Already in the run: {len(trials) - len(added)}.",
        )


def _opened(run: Path, task: str | None, seed: int) -> "Job":
    from fewtries import InputError, tasks
    from fewtries.learning.folder import read_manifest

    if read_manifest(run.expanduser()):
        return tasks.reopen(run, task)
    if not task:
        raise InputError(f"There is no run in {run}. Begin one with --task FILE.")
    return tasks.Job(tasks.load(task), seed, run)
