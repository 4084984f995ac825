"""The flags of `pyopt` that say where memory goes: `--explain-copies` and `--report`."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any

from pyopt.cli.feature import Feature
from pyopt.cli.flags import FILES, WATCHING, CommandFlag
from pyopt.cli.streams import open_output
from pyopt.ir import Error, Op, Position, Source, emit
from pyopt.manager import PassManager


class ExplainCopies(Feature):
    flags = (
        CommandFlag("--explain-copies", section=WATCHING, is_flag=True, help="Say why each buffer and copy is made."),
    )

    def __init__(self, given: Mapping[str, Any], manager: PassManager) -> None:
        self._wanted: bool = given["explain_copies"]
        if self._wanted and not manager.passes:
            raise Error("--explain-copies needs a pass to explain, such as --one-shot-bufferize")

    def transforming(self, module: Op) -> AbstractContextManager[object]:
        return _remarking() if self._wanted else nullcontext()


@contextmanager
def _remarking() -> Iterator[None]:
    from pyopt.bufferize import explain_copies

    with explain_copies() as explanations:
        yield
    for each in sorted(explanations, key=lambda e: e.location.offset if isinstance(e.location, Position) else -1):
        emit(each.diagnostic)


class Report(Feature):
    flags = (CommandFlag("--report", section=FILES, metavar="FILE.html", help="Also write a page on the run."),)

    def __init__(self, given: Mapping[str, Any], manager: PassManager) -> None:
        self._path: str | None = given["report"]
        self._manager = manager
        if self._path and given["split_input_file"]:
            raise Error("--report is for one program, so it cannot go with --split-input-file")

    def parsing(self, part: Source) -> AbstractContextManager[object]:
        self._source = part
        return nullcontext()

    def transforming(self, module: Op) -> AbstractContextManager[object]:
        return self._reporting(module, self._path) if self._path else nullcontext()

    @contextmanager
    def _reporting(self, module: Op, path: str) -> Iterator[None]:
        from pyopt.report import recording, render

        with recording(module, self._manager) as record:
            yield
        with open_output(path) as file:
            file.write(render(self._source, record).encode(errors="replace"))
