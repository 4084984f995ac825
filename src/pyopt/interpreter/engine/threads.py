"""Simulates a GPU: runs a kernel on a grid of blocks of threads.

Blocks run one after another. The threads of a block are coroutines under cooperative scheduling: each runs alone up to
its next barrier, and when all wait there, the next barrier interval begins. A kernel that has to meet other threads is
compiled to a generator, which yields a `Meeting` and is sent what it gets from it. Any other kernel is a plain call.

    memref.store %x, %shared[%thread]           threads 0, 1, 2, ... in turn
    gpu.barrier                                 yield Meeting(op)
    %y = memref.load %shared[%neighbour]        threads 0, 1, 2, ... in turn
    %z, %ok = gpu.shuffle xor %y, %c1, %c32     v5, v6 = yield Meeting(op, exchange, mask, operands)

A shuffle or a matrix instruction is a meeting of one warp only, at which `exchange` computes the results of all lanes.

One schedule stands for all. Threads can affect each other within an interval only through a data race, which
`memory/races.py` reports in any order, or through atomic ops, for which this order is one of those allowed. A thread
that spins until a later one writes therefore meets the limit on steps. Barrier divergence is a fault:

    scf.if %is_first_thread { gpu.barrier }     thread 0 waits, but thread 1 has ended
"""

from __future__ import annotations

from collections.abc import Callable, Generator, Hashable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

from pyopt import ir
from pyopt.interpreter.engine.codegen import Code
from pyopt.interpreter.memory.allocations import Allocation
from pyopt.interpreter.memory.dma import Transfer
from pyopt.interpreter.memory.memrefs import MemRef
from pyopt.interpreter.memory.races import RaceError
from pyopt.interpreter.values.shapes import grid
from pyopt.runtime.refusals import CannotRunError

if TYPE_CHECKING:
    from pyopt.interpreter.engine.machine import Machine

ALL_LANES = -1

Triple: TypeAlias = tuple[int, ...]
Lanes: TypeAlias = Mapping[int, Sequence[Any]]
"""By lane, the operands of the threads that have met."""
Exchange: TypeAlias = Callable[[Any, Lanes], Sequence[Sequence[Any]]]
"""Given the op and its `Lanes`, the results of each lane in turn."""


class Meeting(NamedTuple):
    """A thread waits at `op`: with no `exchange` for its whole block, or else for the lanes of its warp in `mask`.

    With no mask, it meets those that happen to wait at the same op.
    """

    op: ir.Op
    exchange: Exchange | None = None
    mask: int | None = ALL_LANES
    operands: Sequence[Any] = ()


class Launch(NamedTuple):
    op: ir.Op
    grid_size: Triple
    block_size: Triple
    dynamic_bytes: int
    warp_size: int


class ThreadBlock:
    def __init__(self, machine: Machine, launch: Launch, ids: Triple) -> None:
        self.launch = launch
        self.ids = ids
        self._memory = machine.memory
        self._shared: dict[Hashable, MemRef] = {}

    def shared(self, key: Hashable, type: ir.MemRefType, shape: Sequence[int], origin: ir.Op) -> MemRef:
        """Returns the buffer that all the block's threads know by `key`."""
        if key not in self._shared:
            self._shared[key] = MemRef.allocate(self._memory, type, shape, origin, "workgroup")
        return self._shared[key]

    def shared_bytes(self, origin: ir.Op, size: int) -> MemRef:
        return self.shared(origin, _BYTES, [size], origin)

    def dynamic_bytes(self) -> MemRef:
        return self.shared_bytes(self.launch.op, self.launch.dynamic_bytes)

    def end(self) -> None:
        for buffer in self._shared.values():
            self._memory.release(buffer.allocation, self.launch.op)


_BYTES = ir.MemRefType((None,), ir.I8)


class Thread:
    __slots__ = ("block", "copies", "ids", "meeting", "number", "rest", "stack")

    def __init__(self, block: ThreadBlock, number: int, ids: Triple) -> None:
        self.block = block
        self.number = number
        self.ids = ids
        self.stack: list[Allocation] = []
        self.copies: list[list[Transfer]] = [[]]
        """The groups of its copies in flight. The last is still open."""
        self.rest: Generator[Meeting, Any, Any] | None = None
        self.meeting: Meeting | None = None

    @property
    def lane(self) -> int:
        return self.number % self.block.launch.warp_size

    def __str__(self) -> str:
        return f"thread {self.ids} of block {self.block.ids}"


def thread_in(code: Code, op: ir.Op) -> str:
    """Returns an expression for the running `Thread`."""
    if code.machine.thread is None:
        raise op.error("cannot be run outside of a kernel")
    return "machine.thread"


def emit_meeting(code: Code, op: ir.Op, exchange: Exchange | None = None, mask: str = str(ALL_LANES)) -> None:
    """Wait for other threads, and set the op's results. `mask` is an expression."""
    thread_in(code, op)
    meeting = f"{code.bind(Meeting)}({code.bind(op)}, {code.bind(exchange)}, {mask}, {code.expression(op.operands)})"
    code.unpack(op.results, f"(yield {meeting})")


def run_kernel(machine: Machine, launch: Launch, start: Callable[[Thread], Any]) -> None:
    """Runs all the blocks of a launch. `start` calls the kernel's compiled code for a thread."""
    if machine.thread is not None:
        raise ir.Error("a kernel cannot launch another")
    memory, stack, places = machine.memory, machine.memory.stack, list(_places(launch.block_size))
    memory.is_in_kernel = True
    with memory.on_device():
        for ids in memory.races.concurrently(launch.op, _places(launch.grid_size), "block"):
            block = ThreadBlock(machine, launch, ids)
            _Scheduler(machine, launch, start).run([Thread(block, *place) for place in enumerate(places)])
            block.end()
    machine.thread, memory.stack, memory.is_in_kernel = None, stack, False


def _places(sizes: Triple) -> Generator[Triple]:
    """Yields the ids in a grid or a block, with x running fastest."""
    return (place[::-1] for place in grid([range(size) for size in reversed(sizes)]))


class _Scheduler:
    """Runs one block.

    A thread that reads what another has yet to write commits some fault before the race shows. So after a fault the
    others still run up to the barrier, and a race that they reveal is reported instead.
    """

    def __init__(self, machine: Machine, launch: Launch, start: Callable[[Thread], Any]) -> None:
        self._machine = machine
        self._launch = launch
        self._start = start
        self._faults: list[ir.Error] = []

    def run(self, threads: list[Thread]) -> None:
        size = self._launch.warp_size
        warps = [threads[first : first + size] for first in range(0, len(threads), size)]
        while True:
            with self._machine.memory.races.between_barriers(len(threads)):
                for warp in warps:
                    self._run_warp(warp)
            if self._faults:
                raise self._faults[0]
            waiting = next((thread for thread in threads if thread.meeting), None)
            if waiting is None:
                return
            if absent := _absent(waiting, threads):
                raise _divergence("this barrier", waiting, absent)

    def _run_warp(self, warp: list[Thread]) -> None:
        """Runs a warp until each lane has ended or waits at a barrier."""
        for thread in warp:
            self._advance(thread, None)
        while waiting := [thread for thread in warp if thread.meeting and thread.meeting.exchange]:
            first = next((thread for thread in waiting if not _absent(thread, _partners(thread, warp))), None)
            if first is None:
                absent = _absent(waiting[0], _partners(waiting[0], warp))
                self._faults.append(_divergence("this barrier of a warp", waiting[0], absent))
                return
            self._exchange(first, _partners(first, warp))

    def _exchange(self, first: Thread, partners: list[Thread]) -> None:
        assert first.meeting and first.meeting.exchange
        op, exchange = first.meeting.op, first.meeting.exchange
        try:
            results = exchange(op, {thread.lane: thread.meeting.operands for thread in partners if thread.meeting})
        except ir.Error as error:
            error.locate(op.location)
            self._stop(partners, error)
            return
        for thread, values in zip(partners, results, strict=True):
            self._advance(thread, values)

    def _advance(self, thread: Thread, received: Sequence[Any] | None) -> None:
        """Run a thread up to its next meeting, or its end."""
        machine, memory = self._machine, self._machine.memory
        machine.thread, memory.stack = thread, thread.stack
        memory.races.switch_to(thread.number)
        try:
            if thread.rest is None and not isinstance(started := self._start(thread), tuple):
                thread.rest = started
            try:
                thread.meeting = thread.rest.send(received) if thread.rest else None
            except StopIteration:
                thread.meeting = None
            if thread.meeting is None:
                if pending := [transfer for group in thread.copies for transfer in group]:
                    raise pending[0].abandoned()
                memory.unwind(0, self._launch.op)
        except ir.Error as error:
            self._stop([thread], error.note(f"in {thread}", self._launch.op.location))

    def _stop(self, threads: list[Thread], error: ir.Error) -> None:
        if isinstance(error, RaceError):
            raise error
        self._faults.append(error)
        if isinstance(error, CannotRunError):
            raise self._faults[0]
        for thread in threads:
            thread.meeting = None


def _partners(thread: Thread, warp: list[Thread]) -> list[Thread]:
    assert thread.meeting
    op, mask = thread.meeting.op, thread.meeting.mask
    if mask is None:
        return [other for other in warp if other.meeting and other.meeting.op is op]
    return [other for lane, other in enumerate(warp) if mask >> lane & 1 or other is thread]


def _absent(waiting: Thread, expected: list[Thread]) -> list[Thread]:
    assert waiting.meeting
    op = waiting.meeting.op
    return [thread for thread in expected if thread.meeting is None or thread.meeting.op is not op]


def _divergence(what: str, waiting: Thread, absent: list[Thread]) -> ir.Error:
    assert waiting.meeting
    other = absent[0]
    error = ir.Error(f"{waiting} waits at {what}, which thread {other.ids} does not reach", waiting.meeting.op.location)
    if other.meeting is None:
        return error.note("that thread has ended")
    return error.note("that thread waits here", other.meeting.op.location)
