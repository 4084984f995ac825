"""`python -m benchmarks [TABLE ...]` prints the tables of docs/benchmarks.md, row by row."""

import sys
import tempfile
from pathlib import Path

import click

from benchmarks import (
    bufferize,
    canonicalize,
    compiling,
    exporting,
    inference,
    interpreter,
    kernels,
    memory,
    passes,
    pipelines,
    reading,
    revisions,
    schedules,
    shapes,
    xla,
)

# Each yields its rows, as dictionaries. A peer that is not installed has None.
TABLES = {
    "reading": reading.races,
    "weights": reading.weights,
    "pipelines": pipelines.races,
    "bufferize": bufferize.races,
    "growth": bufferize.growth,
    "passes": passes.growth,
    "huge": bufferize.huge,
    "canonicalize": canonicalize.races,
    "memory": memory.models,
    "savings": memory.savings,
    "interpreter": interpreter.races,
    "kernels": kernels.races,
    "compiling": compiling.growth,
    "shapes": shapes.races,
    "models": inference.speeds,
    "processes": inference.processes,
    "torch-compile": inference.agreement,
    "jax": xla.races,
    "schedules": schedules.races,
    "exporting": exporting.races,
}


def show_progress(text):
    if sys.stderr.isatty():
        click.echo(f"\r\x1b[K{text}", nl=False, err=True)


def print_row(cells):
    print("|", " | ".join("-" if cell is None else str(cell) for cell in cells), "|", flush=True)


def add_revisions(context, _, names):
    for name in names:
        folder = context.with_resource(tempfile.TemporaryDirectory())
        try:
            revisions.add_peer(name, Path(folder))
        except ValueError as error:
            raise click.BadParameter(str(error)) from None


@click.command(help=__doc__)
@click.argument("names", metavar="[TABLE]...", nargs=-1, type=click.Choice(list(TABLES)))
@click.option(
    "--revision",
    metavar="REV",
    multiple=True,
    callback=add_revisions,
    expose_value=False,
    help="Add this git revision as a peer to the tables reading, pipelines and bufferize.",
)
def main(names):
    revisions.prepare()
    names = names or list(TABLES)
    for number, name in enumerate(names, 1):
        print(f"\n{name}\n", flush=True)
        progress = f"Measuring table {number} of {len(names)}, row"
        show_progress(f"{progress} 1")
        for count, row in enumerate(TABLES[name](), 1):
            show_progress("")
            if count == 1:
                print_row(row)
                print("|---" * len(row) + "|")
            print_row(row.values())
            show_progress(f"{progress} {count + 1}")
        show_progress("")


main()
