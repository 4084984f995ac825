"""`--explain-copies`."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any

from pyopt.cli.command import Flag
from pyopt.cli.feature import Feature
from pyopt.ir import Op, Position, emit
from pyopt.manager import PassManager


class ExplainCopies(Feature):
    flags = (
        Flag(
            "--explain-copies",
            section="Watching passes, on standard error",
            is_flag=True,
            help="Say why bufferization adds each allocation and copy.",
        ),
    )

    def __init__(self, given: Mapping[str, Any], manager: PassManager) -> None:
        self._wanted: bool = given["explain_copies"]

    def transforming(self, module: Op) -> AbstractContextManager[object]:
        return _remarking() if self._wanted else nullcontext()


@contextmanager
def _remarking() -> Iterator[None]:
    from pyopt.bufferize import explain_copies

    with explain_copies() as explanations:
        yield
    for each in sorted(explanations, key=lambda e: e.location.offset if isinstance(e.location, Position) else -1):
        emit(each.diagnostic)
