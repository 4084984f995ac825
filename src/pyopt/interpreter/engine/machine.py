"""The state of one run, and calls between functions."""

from __future__ import annotations

from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from contextlib import contextmanager
from inspect import isgeneratorfunction
from itertools import groupby
from traceback import walk_tb
from typing import TYPE_CHECKING, Any, NoReturn, TextIO, cast

import numpy as np

from pyopt import ir
from pyopt.interpreter.engine.codegen import OPS_BY_LINE, Code, Compiled, finished
from pyopt.interpreter.engine.externals import call_external
from pyopt.interpreter.memory.allocations import Memory
from pyopt.interpreter.memory.dma import Dma
from pyopt.ir.limits import deeper_stack
from pyopt.runtime.refusals import CannotRunError

if TYPE_CHECKING:
    from pyopt.interpreter.engine.accelerator import Accelerator
    from pyopt.interpreter.engine.harness import Harness
    from pyopt.interpreter.engine.threads import Thread

MAX_STEPS = 10**9
MAX_CALL_DEPTH = 10_000

_FRAMES_PER_RUN = 4 * MAX_CALL_DEPTH
_CALLS_SHOWN = 8


class Machine:
    """What an evaluator can reach: `memory`, `output`, `symbols`, `globals` and `call`."""

    __slots__ = (
        "_compiled", "_depth", "_max_steps", "_waits", "accelerator", "callbacks", "dma", "globals", "harness",
        "memory", "output", "steps", "symbols", "thread",
    )  # fmt: skip

    def __init__(
        self, output: TextIO, callbacks: Mapping[str, Callable[..., Any]], max_steps: int, max_memory: int | None
    ) -> None:
        self.output = output
        self.callbacks = callbacks
        self.memory = Memory(max_memory)
        self.symbols = ir.SymbolTables()
        self.globals: dict[ir.Op, Any] = {}
        """The value of each global that has been used."""
        self.steps = self._max_steps = max_steps
        """How many more ops may run."""
        self.dma = Dma()
        self.accelerator: Accelerator | None = None
        """What runs kernels, if they are not simulated."""
        self.harness: Harness | None = None
        self.thread: Thread | None = None
        """The thread of a kernel that is running, or None on the host."""
        self._depth = 0
        self._waits: dict[ir.FunctionLike, bool] = {}
        self._compiled: dict[tuple[ir.Region, bool, bool], Compiled] = {}

    def compiled(self, region: ir.Region, captured: Sequence[ir.Value] = ()) -> Compiled:
        key = region, bool(self.memory.races.active), self.thread is None
        if key not in self._compiled:
            self._compiled[key] = Code(self, region.op, parallel=key[1]).compile(region, captured)
        return self._compiled[key]

    def call(self, function: ir.FunctionLike, arguments: Sequence[Any], site: ir.Op) -> Sequence[Any]:
        """Calls a function from `site`, and returns its results."""
        if function.is_external:
            return call_external(self, function, arguments, site)
        if self._depth >= MAX_CALL_DEPTH:
            raise CannotRunError(f"calls are nested beyond the limit of {MAX_CALL_DEPTH}")
        self._depth += 1
        stack = len(self.memory.stack)
        results = finished(self.compiled(function.regions[0])(arguments))
        self.memory.unwind(stack, function)
        self._depth -= 1
        return results

    def may_wait(self, function: ir.FunctionLike) -> bool:
        """Whether a call from the running kernel may have to wait for other threads."""
        if self.thread is None or function.is_external:
            return False
        if function not in self._waits:
            self._waits[function] = False  # for a call to itself
            self._waits[function] = isgeneratorfunction(self.compiled(function.regions[0]))
        return self._waits[function]

    def call_waiting(self, function: ir.FunctionLike, arguments: Sequence[Any]) -> Generator[Any, Any, Any]:
        """Calls a function that `may_wait`."""
        stack = len(self.memory.stack)
        results = yield from cast(Generator[Any, Any, Any], self.compiled(function.regions[0])(arguments))
        self.memory.unwind(stack, function)
        return results

    def run_out(self) -> NoReturn:
        raise CannotRunError(f"the program has not ended within the limit of {self._max_steps} steps")

    @contextmanager
    def running(self, entry: ir.Op) -> Iterator[None]:
        """Locates each error that leaves the block at the op that was running, and lists the calls around it."""
        try:
            with deeper_stack(_FRAMES_PER_RUN), np.errstate(all="ignore"):
                yield
        except ir.Error as error:
            raise _located(error, error, entry) from None
        except MemoryError as error:
            raise _located(CannotRunError("this machine has run out of memory"), error, entry) from None
        except RecursionError as error:
            refused = CannotRunError("calls and regions are nested beyond the limit of the stack")
            raise _located(refused, error, entry) from None


def _located(error: ir.Error, raised: BaseException, entry: ir.Op) -> ir.Error:
    frames = walk_tb(raised.__traceback__)
    ops = [entry, *(frame.f_globals[OPS_BY_LINE][line - 1] for frame, line in frames if OPS_BY_LINE in frame.f_globals)]
    for op in reversed(ops):
        error.locate(op.location)
    sites = [op for op in reversed(ops[:-1]) if isinstance(op, ir.CallLike)]
    calls = [(op, len(list(repeats))) for op, repeats in groupby(sites)]
    for op, count in calls[:_CALLS_SHOWN]:
        error.note(f"called from here, {count} times over" if count > 1 else "called from here", op.location)
    if len(calls) > _CALLS_SHOWN:
        error.note(f"and from {sum(count for _, count in calls[_CALLS_SHOWN:])} more calls")
    return error.with_traceback(None)
