"""Runs the passes of a RUN line once more, under `--check-each`."""

from __future__ import annotations

import os
from importlib import import_module
from typing import NamedTuple

import click

from pyopt.cli.failures import FAULT, UNCHECKED
from pyopt.testing.processes import Call
from pyopt.testing.shell import ShellCommand
from pyopt.testing.tools import OPTIMIZERS, TOOLS


class CheckReport(NamedTuple):
    """What the checker said of a fault, and of a check that it could not make. Both are empty if all is well."""

    fault: str = ""
    doubt: str = ""


def check_behaviour(command: ShellCommand, given: bytes | None) -> CheckReport | None:
    """Returns None if the command has no passes to check.

    It is a run of its own, so that the checker's remarks do not reach the text that the test compares.
    """
    if command.name not in OPTIMIZERS or command.must_fail:
        return None
    flags = _respelled(command.arguments)
    if not any(flag.startswith("--step") for flag in flags):
        return None
    if {"--check-each", "--prove-each"} & set(flags):
        return CheckReport()  # the command itself fails unless its check is made and succeeds
    # The checker's diagnostics are not among those that the test expects, but some errors of the passes may be.
    arguments = [flag for flag in flags if flag != "--verify-diagnostics"]
    inconclusive = (UNCHECKED,) if arguments == flags else (UNCHECKED, FAULT)
    status, _, errors = TOOLS[command.name](Call([*arguments, "--check-each", "-o", os.devnull], given))
    said = errors.decode(errors="replace")
    # The status of a split file is the greatest of its parts, so one that is unchecked hides one that differs.
    if "note: to reproduce: " in said or status not in (0, *inconclusive):
        return CheckReport(fault=said)
    return CheckReport(doubt=said if status else "")


def _respelled(arguments: list[str]) -> list[str]:
    command = import_module("pyopt.cli.opt").command  # not before it is needed, since pytest always loads the plugin
    try:
        return list(command.respell(click.Context(command), iter(arguments)))
    except click.UsageError:  # the test's own run will report it
        return []
