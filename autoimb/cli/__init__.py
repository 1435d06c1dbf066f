"""The command line. Commands import what they need when they run, which keeps `--help` quick."""

import atexit
import gc
import io
import os
import sys
from typing import Any

import click

from autoimb.cli import compare, evaluate, methods, predict, resample, threshold, tracking, tune
from autoimb.errors import InputError, RunError

_YOUNG_OBJECTS = 50_000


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
        except (InputError, RunError) as error:
            click.echo(f"Error: {error}", err=True)
            sys.exit(2 if isinstance(error, InputError) else 1)
        except MemoryError:
            click.echo("Error: The memory ran out; use a sample of the rows, or fewer columns.", err=True)
            sys.exit(1)
        except KeyboardInterrupt:
            click.echo("Interrupted.", err=True)
            sys.exit(130)


@click.group(
    cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110}
)
@click.version_option(package_name="autoimb")
def main() -> None:
    """Find the best way to classify a table with a rare class.

    Start with: autoimb tune data.csv
    """


for _module in (tune, compare, methods, predict, evaluate, threshold, resample, tracking):
    for _command in vars(_module).values():
        if isinstance(_command, click.Command):
            main.add_command(_command)
