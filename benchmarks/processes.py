"""Measures a whole process."""

import os
import resource
import subprocess
import tempfile
from typing import NamedTuple


class Cost(NamedTuple):
    seconds: float
    """User and system time."""
    bytes: int
    """Peak resident memory."""
    finished: bool


def measure(command, text, limit=None):
    """The cost of running `command` on a file that holds `text`. It is stopped after `limit` seconds of CPU."""
    with tempfile.NamedTemporaryFile("w", suffix=".mlir") as file:
        print(text, file=file, flush=True)
        bound = limit and (lambda: resource.setrlimit(resource.RLIMIT_CPU, (limit, limit)))
        process = subprocess.Popen([*command, file.name], stdout=subprocess.DEVNULL, preexec_fn=bound)
        _, process.returncode, usage = os.wait4(process.pid, 0)
    assert process.returncode == 0 or limit, command
    return Cost(usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024, process.returncode == 0)
