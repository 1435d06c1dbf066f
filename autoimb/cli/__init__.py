"""The command line. Commands import what they need when they run, which keeps `--help` quick."""

import atexit
import gc
import io
import os
import sys
from typing import Any, NoReturn

import click

from autoimb.cli import (
    compare,
    evaluate,
    export,
    methods,
    predict,
    remember,
    resample,
    threshold,
    tracking,
    tune,
)
from autoimb.errors import InputError, RunError

_YOUNG_OBJECTS = 50_000
"""New objects between two garbage collections."""


class _Commands(click.Group):
    def main(self, *args: Any, **options: Any) -> Any:
        # A pipe on Windows has a code page, which lacks σ and most of the world's labels.
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(errors="backslashreplace")
        # Our own threads and processes fill the cores. Those of OpenBLAS would spin beside them.
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
        # Importing makes many objects and no garbage. Collecting less often saves a tenth of a short command.
        gc.set_threshold(_YOUNG_OBJECTS)
        atexit.register(gc.freeze)
        return super().main(*args, **options)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except InputError as error:
            _exit(f"Error: {error}", code=2)
        except RunError as error:
            _exit(f"Error: {error}", code=1)
        except MemoryError:
            _exit("Error: The memory ran out; use a sample of the rows, or fewer columns.", code=1)
        except KeyboardInterrupt:
            _exit("Interrupted.", code=130)


def _exit(message: str, code: int) -> NoReturn:
    click.echo(message, err=True)
    sys.exit(code)


@click.group(
    cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110}
)
@click.version_option(package_name="autoimb")
def main() -> None:
    """Find the best way to classify a table with a rare class.

    Start with: autoimb tune data.csv
    """


main.add_command(tune.tune)
main.add_command(tune.refit)
main.add_command(tune.rebuild)
main.add_command(compare.compare)
main.add_command(methods.methods)
main.add_command(predict.predict)
main.add_command(evaluate.evaluate)
main.add_command(remember.remember)
main.add_command(threshold.threshold)
main.add_command(export.export)
main.add_command(resample.resample)
main.add_command(tracking.log)
main.add_command(tracking.ui)
