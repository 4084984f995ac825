"""Runs a command as the manual or an example writes it."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

from pyopt.testing.processes import Call
from pyopt.testing.shell import Stream, read_pipes
from pyopt.testing.tools import TOOLS
from tests.support import EXAMPLES, ROOT, upstream_tool


def copy_inputs(folder):
    """Gives an empty folder the files of a clone that commands may name."""
    shutil.copytree(EXAMPLES, folder / "examples")
    shutil.copytree(ROOT / "benchmarks", folder / "benchmarks", ignore=shutil.ignore_patterns("*.py", "__pycache__"))


def run_command(line):
    """The exit status, and what a terminal would show. A pipe of pyopt's own commands runs in this process."""
    try:
        (commands,) = read_pipes(re.sub(r"\s+# .*", "", line), {})
    except ValueError:
        return _run_in_bash(line)
    if "--load" in line or not all(map(_is_plain, commands)):  # a plugin would stay loaded
        return _run_in_bash(line)
    data = shown = b""
    for command in commands:
        status, data, errors = TOOLS[command.name](Call(command.arguments, data, command.errors is Stream.OUTPUT))
        shown += errors
        if status:
            break
    return status, (shown + data).decode(errors="replace")


def _is_plain(command):
    is_redirected = command.source or command.output is not Stream.OUTPUT or not isinstance(command.errors, Stream)
    return command.name.startswith(("pyopt", "FileCheck")) and not is_redirected


def _run_in_bash(line):
    line = re.sub(r"(^|\| )(mlir-\w+) ", lambda match: f"{match[1]}{upstream_tool(match[2])} ", line)
    done = subprocess.run(
        ["timeout", "60", "bash", "-o", "pipefail", "-c", line],
        env=os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
    )
    return done.returncode, done.stdout.decode(errors="replace")
