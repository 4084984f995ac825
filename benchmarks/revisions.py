"""This checkout and any git revision of pyopt, as commands that start in the same way."""

import compileall
import subprocess
import sys
import tomllib
from pathlib import Path

ROOT = Path(__file__).parents[1]

PEERS = {}
"""The `pyopt` command of each revision that `--revision` names."""


def pyopt_command(root=ROOT):
    """Returns the command line that runs `pyopt` from the sources under `root`, whichever pyopt is installed."""
    scripts = tomllib.loads((root / "pyproject.toml").read_text())["project"]["scripts"]
    module, _, main = scripts["pyopt"].partition(":")
    script = f"import sys; sys.path[0] = {str(root / 'src')!r}; from {module} import {main}; {main}()"
    return [sys.executable, "-c", script]


def prepare(root=ROOT):
    """Does what installing does: compiles the sources to bytecode, and builds the parser's tables."""
    compileall.compile_dir(root / "src", quiet=1)
    subprocess.run(pyopt_command(root), input=b"", stdout=subprocess.DEVNULL, check=True)


def add_peer(revision, folder):
    """Unpacks a revision into an empty folder, and makes it a peer. Raises `ValueError` if git cannot find it."""
    archive = subprocess.run(["git", "archive", "--end-of-options", revision], cwd=ROOT, capture_output=True)
    if archive.returncode:
        raise ValueError(f"git cannot archive '{revision}': {archive.stderr.decode().strip()}")
    subprocess.run(["tar", "-x"], input=archive.stdout, cwd=folder, check=True)
    prepare(folder)
    PEERS[revision] = pyopt_command(folder)
