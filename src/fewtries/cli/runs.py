"""Commands that learn, test and show a run."""

from dataclasses import asdict
from pathlib import Path

from fewtries.cli.display import Display
from fewtries.cli.options import Logs, Reading


def learn(
    task: str,
    /,
    trials: int | None = None,
    seed: int = 0,
    out: Path | None = None,
    recipe: str = "default",
    source: Path | None = None,
    logs: tuple[Path, ...] = (),
    max_risk: float | None = None,
    json: bool = False,
    reading: Logs = Reading(),  # noqa: B008
) -> None:
    """Learn a controller. The same command resumes a run that was stopped.

    Args:
        task: A built-in name, such as cartpole, toss or stack; a TOML file; or a Gymnasium id.
        trials: How many trials in all, exploration included. By default 5 for most tasks.
        seed: Sets all that is random.
        out: The run's folder. By default runs/TASK-SEED.
        recipe: default, mc-pilco or pilco.
        source: A run to take trials and a policy from. Its trials count towards --trials.
        logs: Recordings to learn from. They count too, and without --trials no trial is run.
        max_risk: The greatest predicted chance that a trial passes a limit or hits an obstacle.
            By default that of the run, or else 0.02.
        json: Print the result as JSON, and nothing else, on standard output.
    """
    with Display(json) as display:
        from fewtries import tasks
        from fewtries.core import InputError, count
        from fewtries.diagnosis.novelty import in_words, novelty

        loaded, out = tasks.load(task), out or Path("runs", f"{Path(task).stem}-{seed}")
        if isinstance(loaded, tasks.Course) and (source or logs):
            raise InputError(f"{task} has several stages, so it takes no --source or --logs.")
        wanted = (0 if logs else loaded.trials) if trials is None else count(trials, "--trials")
        recorded = [trial for log in logs for trial in reading.trials(loaded, log)]
        job = tasks.Job(loaded, seed, out, recipe, max_risk)
        with job.checked(wanted):
            if source:
                job.learner().take_over(source)
            if logs:
                job.learner().tell_new(recorded)
            display.trials([(name, record) for name in job.stages for record, _ in job.own(name)])
            if wanted:
                job.learn(wanted, display.trial, display.risk)
            learner = job.learner(list(job.stages)[-1])
            history = [
                asdict(r) | ({"stage": name} if name else {})
                for name in job.stages
                for r, _ in job.own(name)
            ]
            found = {
                "delay": learner.delay,
                "positions": learner.positions,
                "predicted_cost": learner.forecast.cost,
                "risk": learner.forecast.risk,
                "summary": learner.summary,
            }
            words = (
                f"{learner.summary}\nThe final policy is in {out}. Its predicted cost is "
                f"{learner.forecast.cost:.3g}."
            )
            if learner.forecast.risk > learner.max_risk:
                words += f" Its risk, {learner.forecast.risk:.1%}, is above max_risk."
            if logs:
                found["novelty"] = novelty(learner)
                words += f"\n{in_words(found['novelty'])}"
        display.result({"run": str(out), **found, "trials": history}, words)


def test(
    run: Path,
    /,
    trials: int = 20,
    seed: int = 0,
    task: str | None = None,
    video: Path | None = None,
    policy: int | None = None,
    json: bool = False,
) -> None:
    """Try a run's final policy on the system. The run learns nothing from it.

    Args:
        run: The run's folder.
        trials: How many test trials; for a tower, of each block.
        seed: Sets the test trials' starts and noise.
        task: The task, if the run was made in Python or its system is Python code.
        video: An MP4 file that shows the first few, for toss and stack.
        policy: The number of a stored policy, as in policy-0002.npz, to try in its place.
        json: Print the result as JSON, and nothing else, on standard output.
    """
    with Display(json) as display:
        from fewtries import tasks

        with tasks.reopen(run, task) as job:
            result = tasks.examine(job, trials, seed, video, policy)
        lines = [
            f"{name}: {each['success_rate']:.0%}" for name, each in result.get("stages", {}).items()
        ]
        total = f"{result['success_rate']:.0%} of {trials * len(job.stages)} trials succeeded"
        lines += [f"The mean return is {result['return']:.4g}."] if "return" in result else []
        display.result(
            result, "\n".join([*lines, f"{total}, at a mean cost of {result['mean_cost']:.3g}."])
        )


def report(
    run: Path, /, task: str | None = None, out: Path | None = None, json: bool = False
) -> None:
    """Write a page that says whether it is learning, why, and what to do next.

    Args:
        run: The run's folder.
        task: The task, if the run was made in Python with functions.
        out: The page. By default RUN/report.html.
        json: Print the verdict as JSON, and nothing else, on standard output.
    """
    with Display(json) as display:
        from fewtries import InputError, tasks

        if (path := (out or run / "report.html").expanduser()).suffix.lower() != ".html":
            raise InputError(f"--out needs a name that ends in .html; got {path}.")
        with tasks.reopen(run, task) as job:
            verdicts = job.report(path)
        shown = next((v for v in verdicts.values() if v.findings), list(verdicts.values())[-1])
        lines = [
            shown.learning,
            shown.trust,
            *[finding.cause for finding in shown.findings],
            shown.advice,
        ]
        display.result(
            {"report": str(path), **asdict(shown)}, "\n".join([*lines, f"The report is {path}."])
        )


def drop(run: Path, trials: tuple[int, ...], /, json: bool = False) -> None:
    """Learn no more from some trials. Their files stay, and the others keep their numbers.

    Args:
        run: The run's folder.
        trials: Their numbers, counting from 1.
        json: Print the result as JSON, and nothing else, on standard output.
    """
    with Display(json) as display:
        from fewtries.core import InputError
        from fewtries.learning.run import drop_trials

        if not trials:
            raise InputError("Name the number of at least one trial, as in `fewtries drop RUN 2`.")
        kept, dropped = drop_trials(run, trials), sorted(set(trials))
        display.result(
            {"dropped": dropped, "kept": kept},
            f"Trials dropped: {', '.join(map(str, dropped))}. Trials left: {len(kept)}.",
        )
