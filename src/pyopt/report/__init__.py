"""One self-contained page on a run of passes: the IR after each, alias sets and conflicts, and memory over time."""

from pyopt.report.notebooks import Report, show
from pyopt.report.page import render
from pyopt.report.record import Record, recording

__all__ = ["Record", "Report", "recording", "render", "show"]
