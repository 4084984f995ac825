"""Exit statuses, and how a failure is told."""

from __future__ import annotations

import errno
import sys

import click

from pyopt import __version__, plugins
from pyopt.ir import Diagnostic, Error, MisuseError, emit

FAULT, USAGE, UNCHECKED, BUG = 1, 2, 3, 70
INTERRUPTED, CLOSED_PIPE = 130, 141  # what a shell reports for SIGINT and SIGPIPE

_WRITE_ERRORS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EIO, errno.EBADF, errno.EAGAIN)


def report_failure(failure: Exception) -> int:
    """Tell the user about an exception, and return the exit status for it. A closed pipe is raised again."""
    if isinstance(failure, BrokenPipeError):
        raise failure
    traced = click.get_current_context().meta.get("traceback", False)
    if traced:
        from traceback import print_exception

        print_exception(failure)
    if isinstance(failure, MemoryError):
        failure = Error("out of memory")
    elif isinstance(failure, OSError) and failure.errno in _WRITE_ERRORS:  # any `print` may meet a full disk
        name = repr(failure.filename) if failure.filename else "standard output"
        failure = Error(f"cannot write {name}: {failure.strerror}")
    if isinstance(failure, Error) and not isinstance(failure, MisuseError):
        emit(failure.diagnostic)
        return FAULT
    _report_bug(failure, traced)
    return BUG


def _report_bug(failure: Exception, traced: bool) -> None:
    """Prints past any handler of diagnostics, so that a test cannot come to expect a bug."""
    from traceback import extract_tb

    frames = extract_tb(failure.__traceback__)
    if isinstance(failure, Error):
        diagnostic, shown = failure.diagnostic, []
    else:
        diagnostic, shown = Diagnostic("error", f"{type(failure).__name__}: {failure}"), [("raised in", frames[-1])]
    in_plugins = [frame for frame in frames if frame.filename in plugins.loaded_files()]
    shown += [("reached from", frame) for frame in in_plugins[-1:] if frame is not frames[-1]]
    advice = "" if traced else "; --traceback shows more"
    notes = [
        *(f"{how} {frame.name} at {frame.filename}:{frame.lineno}" for how, frame in shown),
        *getattr(failure, "__notes__", ()),
        f"this is a bug in pyopt {__version__} or a plugin{advice}",
    ]
    diagnostic = diagnostic._replace(notes=(*diagnostic.notes, *(Diagnostic("note", note) for note in notes)))
    print(diagnostic.render(sys.stderr.isatty()), file=sys.stderr)
