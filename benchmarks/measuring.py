"""Measures processes and calls, and words the figures."""

import math
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from typing import NamedTuple


class Cost(NamedTuple):
    seconds: float
    """User and system time."""
    bytes: int
    """Peak resident memory."""
    finished: bool


# A child's peak memory starts from that of its parent, so a small process stands between.
_WATCHER = """
import resource, subprocess, sys
resource.setrlimit(resource.RLIMIT_CPU, (int(sys.argv[1]),) * 2)
status = subprocess.call(sys.argv[2:], stdout=subprocess.DEVNULL)
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
print(status, usage.ru_utime + usage.ru_stime, usage.ru_maxrss)
"""


def measure_file(command, path, limit=None):
    """The cost of running `command` on a file, or None if it is not installed. It stops after `limit` CPU seconds."""
    if not shutil.which(command[0]):
        return None
    watched = [sys.executable, "-S", "-c", _WATCHER, str(limit or resource.RLIM_INFINITY), *command, path]
    status, seconds, kibibytes = map(float, subprocess.check_output(watched).split())
    assert status == 0 or (limit and seconds > limit - 1), command
    return Cost(seconds, int(kibibytes) * 1024, status == 0)


def measure(command, text, repeats=1):
    """The least cost of running `command` on a file that holds `text`."""
    with tempfile.NamedTemporaryFile("w", suffix=".mlir") as file:
        print(text, file=file, flush=True)
        costs = [measure_file(command, file.name) for _ in range(repeats)]
    return min(costs)


def cpu_seconds():
    """Of this process, and of those that it has waited for."""
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def timed(call, clock=cpu_seconds):
    start = clock()
    result = call()
    return result, clock() - start


def least_seconds(call, repeats):
    return min(timed(call)[1] for _ in range(repeats))


def least_in_turns(calls, rounds, clock=cpu_seconds):
    """The least time of each call. They take turns, so that a busy moment slows them all."""
    turns = [[timed(call, clock)[1] for call in calls] for _ in range(rounds)]
    return [min(each) for each in zip(*turns, strict=True)]


def figure(number, unit=""):
    """Three significant digits, or two below 1."""
    digits = 2 - math.floor(math.log10(number)) - (number < 1) if number else 0
    return f"{number:,.{max(digits, 0)}f}{unit}"


def times(number):
    return figure(number, "\N{MULTIPLICATION SIGN}")


def ratio(theirs, ours):
    """How many times as long a peer's process took as pyopt's."""
    if theirs is None:
        return None
    text = times(theirs.seconds / ours.seconds)
    return text if theirs.finished else f"over {text}"
