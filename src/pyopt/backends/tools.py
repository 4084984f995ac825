"""Reaches LLVM and the other tools that make machine code."""

from __future__ import annotations

import json
import subprocess
import sys
from collections.abc import Sequence
from functools import cache
from importlib import import_module
from typing import Any

from pyopt import ir
from pyopt.backends import worker


@cache
def binding() -> Any:
    """`llvmlite.binding`, ready to generate code for this machine."""
    try:
        module = import_module("llvmlite.binding")
    except ImportError:
        raise ir.Error('native code needs llvmlite, the "native" extra: in a clone, pip install ".[native]"') from None
    module.initialize_native_target()
    module.initialize_native_asmprinter()
    return module


def run_llvm(job: worker.Job, text: str, subject: str, location: ir.Location) -> subprocess.CompletedProcess[bytes]:
    """Compiles LLVM IR in a process of its own."""
    binding()  # says what to install
    command = [sys.executable, "-P", worker.__file__, json.dumps(job)]
    return run_tool(command, text, f"LLVM cannot compile {subject}", location)


def run_tool(
    command: Sequence[str], text: str, failure: str, location: ir.Location
) -> subprocess.CompletedProcess[bytes]:
    """LLVM only warns of a processor that it does not know, and goes on with another. Here that is an error too."""
    done = subprocess.run(command, input=text.encode(), capture_output=True, check=False)
    if done.returncode or b"not a recognized" in done.stderr:
        lines = dict.fromkeys(done.stderr.decode(errors="replace").strip().splitlines())
        reason = "\n".join(lines).replace(" (ignoring processor)", "")[:1000]
        raise ir.Error(f"{failure}: {reason or f'it ended with status {done.returncode}'}", location)
    return done
