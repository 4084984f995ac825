"""Runs the passes of a RUN line once more, under `--check-each`."""

from __future__ import annotations

import os
from importlib import import_module

import click

from pyopt.cli.failures import FAULT, UNCHECKED
from pyopt.testing.processes import Call
from pyopt.testing.shell import Command
from pyopt.testing.tools import OPTIMIZERS, TOOLS


def check_behaviour(command: Command, given: bytes | None) -> tuple[str, str]:
    """Returns what the checker said of a fault, and what it said of a check that it could not make. Each may be empty.

    It is a run of its own, so that the checker's remarks do not reach the text that the test compares.
    """
    if command.name not in OPTIMIZERS or command.must_fail:
        return "", ""
    flags = _respelled(command.arguments)
    if not any(flag.startswith("--step") for flag in flags) or {"--check-each", "--prove-each"} & set(flags):
        return "", ""
    # The checker's diagnostics are not among those that the test expects, but some errors of the passes may be.
    arguments = [flag for flag in flags if flag != "--verify-diagnostics"]
    inconclusive = (UNCHECKED,) if arguments == flags else (UNCHECKED, FAULT)
    status, _, errors = TOOLS[command.name](Call([*arguments, "--check-each", "-o", os.devnull], given))
    said = errors.decode(errors="replace")
    # The status of a split file is the greatest of its parts, so one that is unchecked hides one that differs.
    if "note: to reproduce: " in said or status not in (0, *inconclusive):
        return said, ""
    return "", said if status else ""


def _respelled(arguments: list[str]) -> list[str]:
    command = import_module("pyopt.cli.opt").command  # not before it is needed, since pytest always loads the plugin
    try:
        return list(command.respell(click.Context(command), iter(arguments)))
    except click.UsageError:  # the test's own run will report it
        return []
