"""Counts the cores that this process can keep busy."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import suppress
from math import ceil
from pathlib import Path


def available_cores(root: Path = Path("/")) -> int:
    """The cores that the process may run on, or its CPU quota if that is less, as in a container."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min([cores, *_quotas(root)])


def _quotas(root: Path) -> Iterator[int]:
    """The quota, in whole cores, of the process's control group and of each group above it."""
    try:
        lines = (root / "proc/self/cgroup").read_text(errors="surrogateescape").splitlines()
    except OSError:
        return
    for line in lines:
        _, controllers, group = line.split(":", 2)
        if not controllers:  # cgroup v2
            mounts, files = [""], ["cpu.max"]
        elif "cpu" in controllers.split(","):
            mounts, files = ["cpu", controllers], ["cpu.cfs_quota_us", "cpu.cfs_period_us"]
        else:
            continue
        # A container may see its own group at the top of the mount, under another name than it is listed by.
        path = Path(group.lstrip("/"))
        for folder in (root / "sys/fs/cgroup" / mount / each for mount in mounts for each in (path, *path.parents)):
            with suppress(OSError, ValueError):  # no such group, or the quota "max"
                quota, period = (int(word) for name in files for word in (folder / name).read_text().split())
                if quota > 0:
                    yield ceil(quota / period)
