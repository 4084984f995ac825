"""How a flag is declared, and the flags that the commands share."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import click

from pyopt import __version__, plugins

FILES = "Input and output"


class CommandFlag(click.Option):
    """An option that `--help` lists under the heading `section`."""

    def __init__(self, *spellings: str, section: str = "General", **settings: Any) -> None:
        super().__init__(spellings, **settings)
        self.section = section


def _keep_traceback(ctx: click.Context, _: click.Parameter, wanted: bool) -> None:
    ctx.meta["traceback"] = wanted


def _load_plugins(ctx: click.Context, _: click.Parameter, paths: Sequence[str]) -> None:
    for path in paths:
        plugins.load_file(path)


def _show_version(ctx: click.Context, _: click.Parameter, wanted: bool) -> None:
    if wanted:
        click.echo(f"{ctx.command.name} {__version__}")
        ctx.exit()


OUTPUT_FLAG = CommandFlag(
    "-o", "output_path", section=FILES, default="-", metavar="FILE", help="Write here, only on success."
)

PROCESSOR_FLAGS = (
    CommandFlag("--target", section="Processor", metavar="TRIPLE", help="Such as aarch64-linux-gnu."),
    CommandFlag("--cpu", section="Processor", metavar="NAME", help="LLVM's name, such as x86-64-v3 or cortex-m4."),
)

PROCESS_FLAGS = (
    CommandFlag(
        "--load",
        metavar="FILE.py",
        type=click.Path(exists=True),
        multiple=True,
        expose_value=False,
        callback=_load_plugins,
        help="Import a plugin first: a file, or the folder of a package.",
    ),
    CommandFlag(
        "--traceback",
        is_flag=True,
        is_eager=True,  # a plugin may fail while the flags are read
        expose_value=False,
        callback=_keep_traceback,
        help="Show Python's traceback on a failure.",
    ),
    CommandFlag(
        "--version", is_flag=True, is_eager=True, expose_value=False, callback=_show_version, help="Show the version."
    ),
)

COMMON_PARAMETERS = (
    click.Argument(["input_path"], metavar="[FILE]", default="-"),
    CommandFlag(
        "--allow-unregistered-dialect", section=FILES, is_flag=True, help="Keep unknown ops, types and attributes."
    ),
    *PROCESS_FLAGS,
)
