"""The command line. It imports JAX only once a command runs."""

import gc
import os
import sys
from collections.abc import Sequence


def main(arguments: Sequence[str] | None = None) -> int:
    gc.set_threshold(200_000)  # Importing JAX makes many objects and little garbage.
    import tyro
    from platformdirs import user_cache_dir

    from fewtries.cli import files, recordings, runs, sweeps

    # Through the environment, so that a sweep's workers have it too.
    os.environ.setdefault("JAX_COMPILATION_CACHE_DIR", user_cache_dir("fewtries"))
    os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0.3")
    commands = [
        files.init,
        runs.learn,
        runs.test,
        runs.report,
        runs.drop,
        sweeps.sweep,
        files.ask,
        files.tell,
        files.export,
    ]
    commands = {c.__name__: c for c in (*commands, recordings.check, recordings.track)}
    arguments = sys.argv[1:] if arguments is None else arguments
    config = (tyro.conf.FlagCreatePairsOff,)
    try:
        if arguments and arguments[0] in commands:
            tyro.cli(
                commands[arguments[0]],
                prog=f"fewtries {arguments[0]}",
                args=arguments[1:],
                config=config,
            )
        else:
            about = "Teach a robot a task from a handful of tries."
            tyro.extras.subcommand_cli_from_dict(
                commands, prog="fewtries", description=about, args=arguments, config=config
            )
    except KeyboardInterrupt:
        print("Stopped. Every finished trial of a run is kept.", file=sys.stderr)
        return 130
    except (ValueError, OSError) as error:
        from fewtries.core import InputError

        if not isinstance(error, InputError | OSError):
            raise
        print(f"fewtries: {error}", file=sys.stderr)
        return 2
    return 0
