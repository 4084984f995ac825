"""FileCheck: LLVM's program, or the `filecheck` package. From either, status 1 means only that a check failed."""

from __future__ import annotations

import re
import shutil
import sys
from collections.abc import Sequence
from functools import cache

from pyopt.cli.failures import FAULT, USAGE
from pyopt.testing.processes import Call, ProcessOutcome, run_function, run_program

PACKAGE = "filecheck"
NAMES = ("FileCheck", PACKAGE)


@cache
def find_file_check() -> str:
    """LLVM's program if it is installed, which distributions name by its version, and else `PACKAGE`."""
    names = ("FileCheck", *(f"FileCheck-{version}" for version in range(40, 13, -1)))
    return next(filter(None, map(shutil.which, names)), PACKAGE)


def run_file_check(program: str, call: Call) -> ProcessOutcome:
    if program == PACKAGE:
        return run_function(_run_package, call)
    outcome = run_program(program, call)
    is_misused = outcome.status == FAULT and re.match(rb"FileCheck[-.\w]*: ", outcome.errors)  # as for an unknown flag
    return outcome._replace(status=USAGE) if is_misused else outcome


def check_prefixes(arguments: Sequence[str]) -> list[str]:
    lists = re.findall(r"(?:^| )--?check-prefix(?:es)?[= ](\S+)", " ".join(arguments))
    return ",".join(lists).split(",") if lists else ["CHECK"]


def _run_package(arguments: Sequence[str]) -> int:
    try:
        from filecheck.error import ParseError
        from filecheck.matcher import Matcher
        from filecheck.options import parse_argv_options
        from filecheck.parser import Parser
    except ImportError:
        print('FileCheck needs LLVM or the "testing" extra: in a clone, pip install ".[testing]"', file=sys.stderr)
        return USAGE
    try:
        options = parse_argv_options(["FileCheck", *arguments])
        list(Parser.from_opts(options))  # the matcher gives status 1 for a malformed line, as for empty input
        matcher = Matcher.from_opts(options)
        is_empty = matcher.file.content in ("", "\n") and not options.allow_empty
        status = int(matcher.run())
        return USAGE if is_empty else status
    except ParseError as error:
        print(f"{options.match_filename}:{error.line_no}: error: {error.message}", file=sys.stderr)
    except (OSError, RuntimeError) as error:
        print(f"FileCheck: {error}", file=sys.stderr)
    return USAGE
