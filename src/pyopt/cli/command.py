"""What the three commands share: flag spelling, common options, and how they end."""

from __future__ import annotations

import gc
import os
import sys
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

import click

from pyopt import __version__
from pyopt.ir import Error, emit

FAULT, USAGE, BUG = 1, 2, 70


class Command(click.Command):
    """Takes long flags with one dash or two."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        return super().parse_args(ctx, [f"-{arg}" if _is_long_flag(arg) else arg for arg in args])


def _is_long_flag(argument: str) -> bool:
    return argument[:1] == "-" and argument[1:3].isalpha() and len(argument) > 2


def common_options(function: Callable[..., Any]) -> Callable[..., Any]:
    """Gives the function `input_path`."""
    function = click.version_option(__version__, message="%(prog)s %(version)s")(function)
    return click.argument("input_path", metavar="[FILE]", default="-")(function)


def invoke(command: click.Command, arguments: Sequence[str]) -> int:
    """Run a command in this process, and return its exit status."""
    try:
        return command.main(list(arguments), command.name, standalone_mode=False) or 0
    except click.ClickException as error:
        error.show()
        return USAGE
    except Error as error:
        emit(error.diagnostic)
        return FAULT


def run_as_process(command: click.Command) -> NoReturn:
    gc.set_threshold(200_000, 100, 100)  # IR is long-lived, so frequent collections would find nothing
    status = invoke(command, sys.argv[1:])
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(status)  # taking a large module apart costs as much as parsing it
