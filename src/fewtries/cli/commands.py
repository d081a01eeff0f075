"""Each command: its arguments, and the library calls that they stand for."""

import re
from dataclasses import asdict
from pathlib import Path

from fewtries.cli.display import Display


def learn(
    task: str,
    /,
    trials: int = 5,
    seed: int = 0,
    out: Path | None = None,
    recipe: str = "default",
    source: Path | None = None,
    json: bool = False,
) -> None:
    """Learn a controller. The same command resumes a run that was stopped.

    Args:
        task: A built-in name (cartpole, pendulum) or a TOML file.
        trials: How many trials in all, exploration included.
        seed: Sets all that is random.
        out: The run's folder. By default runs/TASK-SEED.
        recipe: default, mc-pilco or pilco.
        source: A run to take trials and a policy from. Its trials count towards --trials.
        json: Print the result as JSON, and nothing else, on standard output.
    """
    with Display(json) as display:
        from fewtries import Learner, tasks
        from fewtries.core import count

        count(trials, "--trials")
        loaded = tasks.load(task)
        system, out = loaded.system(), out or Path("runs", f"{Path(task).stem}-{seed}")
        with Learner(loaded.problem, seed, out, recipe, task=loaded.source) as learner:
            if source:
                learner.take_over(source)
            display.trials(learner.history)
            learner.learn(system, trials, display.trial, display.risk if learner.limited else None)
            predicted, history = learner.forecast.cost, [asdict(r) for r in learner.history]
            found = {"delay": learner.delay, "positions": learner.positions}
        display.result(
            {"run": str(out), **found, "predicted_cost": predicted, "trials": history},
            f"The final policy is in {out}. Its predicted cost is {predicted:.3g}.",
        )


def test(
    run: Path, /, trials: int = 20, seed: int = 0, task: str | None = None, json: bool = False
) -> None:
    """Try a run's final policy on the system. The run learns nothing from it.

    Args:
        run: The run's folder.
        trials: How many test trials.
        seed: Sets the test trials' starts and noise.
        task: The task, if the run was made in Python or its system is Python code.
        json: Print the result as JSON, and nothing else, on standard output.
    """
    with Display(json) as display:
        from fewtries import tasks

        loaded, learner = tasks.reopen(run, task)
        with learner:
            result = tasks.evaluate(loaded, learner, loaded.system(), trials, seed)
        display.result(
            result,
            f"{result['success_rate']:.0%} of {trials} trials succeeded, "
            f"at a mean cost of {result['mean_cost']:.3g}.",
        )


def sweep(
    task: str,
    /,
    seeds: str = "0-9",
    trials: int = 5,
    tests: int = 10,
    recipe: str = "default",
    jobs: int | None = None,
    json: bool = False,
) -> None:
    """Learn with many seeds, and test the policy after each trial.

    Args:
        task: A built-in name (cartpole, pendulum) or a TOML file.
        seeds: A range A-B, both ends included, or one seed.
        trials: How many trials for each seed, exploration included.
        tests: How many test trials for each policy.
        recipe: default, mc-pilco or pilco.
        jobs: How many processes. By default one for each core.
        json: Print the result as JSON, and nothing else, on standard output.
    """
    with Display(json) as display:
        from fewtries import InputError, tasks

        ends = re.fullmatch(r"(\d+)(?:-(\d+))?", seeds)
        if not ends or not (chosen := range(int(ends[1]), int(ends[2] or ends[1]) + 1)):
            raise InputError(f"--seeds must be a rising range such as 0-9; got {seeds!r}.")
        result = tasks.sweep(tasks.load(task), chosen, trials, tests, recipe, jobs, display.seed)
        columns = [result[f"{key}_by_trial"] for key in ("success", "solved", "cost", "cost_sd")]
        rows = [
            f"{trial:6}  {success:7.0%}  {solved:12.0%}  {cost:.3g} ± {sd:.2g}"
            for trial, (success, solved, cost, sd) in enumerate(zip(*columns, strict=True), 1)
        ]
        display.result(result, "\n".join(["trials  success  seeds solved  cost", *rows]))
