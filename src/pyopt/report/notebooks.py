"""The report as an object that a notebook shows inline."""

from html import escape
from typing import NamedTuple

from pyopt import ir
from pyopt.manager import PassManager
from pyopt.report.page import render
from pyopt.report.record import recording
from pyopt.syntax import parse


class Report(NamedTuple):
    html: str
    """The page that `--report` writes."""

    def __repr__(self) -> str:
        return "<a report: show it in a notebook, or write its .html to a file>"

    def _repr_html_(self) -> str:
        """A frame keeps the page's style and script from the notebook's. `base` keeps its links within it."""
        page = escape(f'{self.html}<base href="about:srcdoc">')
        return f'<iframe sandbox="allow-scripts" style="width:100%;height:40em;border:0" srcdoc="{page}"></iframe>'


def show(module: ir.Op, pipeline: str = "bufferize-pipeline") -> Report:
    """The report on a run of passes. The module stays as it is."""
    copy, manager = parse(text := str(module)), PassManager.parse(pipeline)
    with recording(copy, manager) as record:
        manager.run(copy)
    return Report(render(ir.Source(text), record))
