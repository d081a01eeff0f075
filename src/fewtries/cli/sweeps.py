"""The command for many runs."""

import re
from hashlib import sha256
from itertools import count
from pathlib import Path
from typing import Any

from fewtries.cli.display import Display
from fewtries.cli.options import pairs


def sweep(
    task: str,
    /,
    seeds: str = "0-9",
    trials: int | None = None,
    tests: int = 10,
    recipe: str = "default",
    vary: tuple[str, ...] = (),
    out: Path | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    json: bool = False,
) -> None:
    """Learn with many seeds and settings, and test the policy after each trial.

    Args:
        task: A built-in name, such as cartpole, toss or stack, or a TOML file.
        seeds: A range A-B, both ends included, or one seed.
        trials: How many trials for each seed, exploration included. By default 5 for most tasks.
        tests: How many test trials for each policy.
        recipe: default, mc-pilco or pilco.
        vary: NAME=A,B for `recipe` or for its parts, as in policy=rbf,linear. All combinations run.
        out: The folder, whose finished runs are not made again. By default one under runs/.
        jobs: How many processes. By default one for each core.
        scheduler: A Dask scheduler's address, to run there.
        json: Print the result as JSON, and nothing else, on standard output.
    """
    with Display(json) as display:
        from fewtries import InputError, tasks
        from fewtries.report.sweeps import TABLE, write_sweep

        ends = re.fullmatch(r"(\d{1,9})(?:-(\d{1,9}))?", seeds)
        if (
            not ends
            or not 0 < len(chosen := range(int(ends[1]), int(ends[2] or ends[1]) + 1)) <= 10_000
        ):
            raise InputError(
                f"--seeds must be a rising range such as 0-9, of at most 10,000; got {seeds!r}."
            )
        settings = {
            name: [int(v) if v.isdecimal() else v for v in values.split(",")]
            for name, values in pairs(vary, "--vary").items()
        }
        loaded = tasks.load(task)
        trials = int(loaded.trials) if trials is None else trials
        if not out:  # The same command takes up a sweep that did not finish, and else begins anew.
            mark = sha256(
                repr([loaded.source, seeds, trials, tests, recipe, vary]).encode()
            ).hexdigest()[:6]
            folders = (Path("runs", f"{Path(task).stem}-sweep-{mark}-{n}") for n in count(1))
            out = next(folder for folder in folders if not (folder / TABLE).exists())
        result = tasks.sweep(
            loaded, chosen, trials, tests, recipe, jobs, display.seed, settings, out, scheduler
        )
        write_sweep(result, out)
        lines = [
            line for setting in result["settings"] for line in _lines(setting, named=bool(vary))
        ]
        lines += [
            f"Seed {f['seed']} of {f['setting']} failed: {f['error']}" for f in result["failed"]
        ]
        display.result(
            {**result, "out": str(out)},
            "\n".join([*lines, f"The runs, the table and the curves are in {out}."]),
        )


def _lines(setting: dict[str, Any], named: bool) -> list[str]:
    columns = [setting[f"{key}_by_trial"] for key in ("success", "solved", "cost", "cost_sd")]
    rows = [
        f"{trial:6}  {success:7.0%}  {solved:12.0%}  {cost:.3g} ± {sd:.2g}"
        for trial, (success, solved, cost, sd) in enumerate(zip(*columns, strict=True), 1)
    ]
    return [setting["setting"]] * named + ["trials  success  seeds solved  cost", *rows]
