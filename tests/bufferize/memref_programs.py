"""Memref programs, random or from a template, and a check that a pipeline keeps their meaning on every path."""

import itertools
import random
import re

import numpy as np

from pyopt.interpreter import execute
from tests.support import parse, transformed

T = "memref<2xi32>"
CONDITIONS = 3
PIPELINE = "buffer-deallocation-pipeline"


class _Writer:
    """Each buffer is filled when it is made, and loads are folded into a checksum, so a wrong alias shows."""

    def __init__(self, rng, callees, writes):
        self.rng, self.callees, self.writes = rng, callees, writes
        self.lines = []
        self.names = (f"%v{n}" for n in itertools.count())

    def emit(self, text, results=1):
        names = [next(self.names) for _ in range(results)]
        self.lines.append(f"{', '.join(names)} = {text}" if names else text)
        return names

    def pick(self, scope, count=1):
        """Recent values are likelier, which makes chains."""
        return [scope[-1 - min(int(self.rng.expovariate(0.5)), len(scope) - 1)] for _ in range(count)]

    def condition(self):
        """One that differs from trip to trip, now and then."""
        if self.rng.random() < 0.6:
            return f"%p{self.rng.randrange(CONDITIONS)}"
        return self.emit(f"arith.trunci {self.emit(f'memref.load %sum[%c1] : {T}')[0]} : i32 to i1")[0]

    def trips(self):
        return self.emit(f"arith.select {self.condition()}, %c3, %c{self.rng.randrange(3)} : index")[0]

    def fresh(self):
        (buffer,) = self.emit(f"memref.alloc() : {T}")
        (number,) = self.emit(f"arith.constant {self.rng.randrange(1000)} : i32")
        self.emit(f"linalg.fill ins({number} : i32) outs({buffer} : {T})", 0)
        return buffer

    def observe(self, buffer):
        self.emit(f"func.call @observe({buffer}, %sum) : ({T}, {T}) -> ()", 0)

    def block(self, outer, depth):
        scope = list(outer)
        simple = [self.allocate, self.allocate, self.select, self.view, self.use, self.use, self.call]
        nested = [self.branch, self.branch, self.loop, self.loop, self.repeat, self.switch, self.graph, self.parallel]
        for _ in range(self.rng.randrange(1 if depth else 0, 5)):
            scope += self.rng.choice(simple + nested * bool(depth))(scope, depth - 1)
        return scope

    def region(self, scope, depth, terminator, count):
        self.emit(f"{terminator} {typed(self.pick(self.block(scope, depth), count))}", 0)

    def allocate(self, scope, depth):
        return [self.fresh()]

    def select(self, scope, depth):
        return self.emit(f"arith.select {self.condition()}, {', '.join(self.pick(scope, 2))} : {T}")

    def view(self, scope, depth):
        return self.emit(
            f"memref.reinterpret_cast {self.pick(scope)[0]} to offset: [0], sizes: [2], strides: [1] : {T} to {T}"
        )

    def use(self, scope, depth):
        (buffer,) = self.pick(scope)
        self.observe(buffer)
        if self.writes:
            self.emit(f"memref.store {self.emit(f'memref.load %sum[%c0] : {T}')[0]}, {buffer}[%c0] : {T}", 0)
        return []

    def call(self, scope, depth):
        if not self.callees:
            return []
        arguments = ", ".join([*self.pick(scope, 2), "%sum", *(self.condition() for _ in range(CONDITIONS))])
        return self.emit(f"func.call @{self.rng.choice(self.callees)}({arguments}) : {SIGNATURE}", 2)

    def branch(self, scope, depth):
        count = self.rng.randrange(3)
        results = self.emit(f"scf.if {self.condition()} -> ({types(count)}) {{", count)
        self.region(scope, depth, "scf.yield", count)
        if count or self.rng.random() < 0.5:
            self.emit("} else {", 0)
            self.region(scope, depth, "scf.yield", count)
        self.emit("}", 0)
        return results

    def switch(self, scope, depth):
        results = self.emit(f"scf.index_switch {self.trips()} -> {T}")
        for label in ("case 0", "case 3", "default"):
            self.emit(f"{label} {{", 0)
            self.region(scope, depth, "scf.yield", 1)
            self.emit("}", 0)
        return results

    def carried(self, scope):
        inits = self.pick(scope, self.rng.randrange(1, 4))
        arguments = [next(self.names) for _ in inits]
        return arguments, ", ".join(f"{argument} = {init}" for argument, init in zip(arguments, inits, strict=True))

    def loop(self, scope, depth):
        arguments, bindings = self.carried(scope)
        dialect = self.rng.choice(["scf", "affine"])
        bounds = f"%c0 to {self.trips()} step %c1" if dialect == "scf" else f"0 to {self.rng.randrange(4)}"
        header = f"{dialect}.for {next(self.names)} = {bounds} iter_args({bindings}) -> ({types(len(arguments))}) {{"
        results = self.emit(header, len(arguments))
        self.region(scope + arguments, depth, f"{dialect}.yield", len(arguments))
        self.emit("}", 0)
        return results

    def repeat(self, scope, depth):
        arguments, bindings = self.carried(scope)
        counter, count = next(self.names), self.rng.randrange(1, 3)
        signature = f"(index, {types(len(arguments))}) -> (index, {types(count)})"
        results = self.emit(f"scf.while ({counter} = {self.trips()}, {bindings}) : {signature} {{", 1 + count)
        passed = self.pick(self.block(scope + arguments, depth), count)
        (more,) = self.emit(f"arith.cmpi ne, {counter}, %c0 : index")
        self.emit(f"scf.condition({more}) {counter}, {', '.join(passed)} : index, {types(count)}", 0)
        counter, *taken = (next(self.names) for _ in range(1 + count))
        self.emit(f"}} do {{\n^bb0({counter}: index, {declared(taken)}):", 0)
        passed = self.pick(self.block(scope + taken, depth), len(arguments))
        (less,) = self.emit(f"arith.subi {counter}, %c1 : index")
        self.emit(f"scf.yield {less}, {', '.join(passed)} : index, {types(len(passed))}\n}}", 0)
        return results[1:]

    def parallel(self, scope, depth):
        self.emit(f"scf.forall ({next(self.names)}) in (1) {{", 0)
        self.block(scope, depth)
        self.emit("}", 0)
        return []

    def graph(self, scope, depth):
        results = self.emit(f"scf.execute_region -> ({types(2)}) {{", 2)
        self.blocks(scope, depth, "scf.yield")
        self.emit("}", 0)
        return results

    def blocks(self, scope, depth, terminator):
        """Any graph, irreducible ones too. A counter that all blocks pass on limits the jumps back."""
        rng, count, prefix = self.rng, self.rng.randrange(2, 6), f"^{next(self.names)[1:]}_"
        arity = [rng.randrange(3) for _ in range(count)]
        targets = [[rng.randrange(1, count), index + 1] for index in range(count - 1)] + [[]]
        dominators = _dominators(targets)
        defined, fuel = {}, "%c3"
        for index in range(count):
            visible = scope + [value for other in sorted(dominators[index] - {index}) for value in defined[other]]
            arguments = [next(self.names) for _ in range(arity[index] if index else 0)]
            if index:
                fuel = next(self.names)
                self.emit(f"{prefix}{index}({', '.join(filter(None, [f'{fuel}: index', declared(arguments)]))}):", 0)
            inner = self.block(visible + arguments, depth)
            defined[index] = inner[len(visible) :]
            if not targets[index]:
                self.emit(f"{terminator} {typed(self.pick(inner, 2))}", 0)
                continue
            (left,) = self.emit(f"arith.subi {fuel}, %c1 : index")
            (allowed,) = self.emit(f"arith.cmpi sge, {fuel}, %c0 : index")
            (taken,) = self.emit(f"arith.andi {allowed}, {self.condition()} : i1")
            jumps = (
                f"{prefix}{to}({', '.join([left, *self.pick(inner, arity[to])])} : {', '.join(['index', *[T] * arity[to]])})"
                for to in targets[index]
            )
            self.emit(f"cf.cond_br {taken}, {', '.join(jumps)}", 0)

    def function(self, name, visibility):
        flags = ", ".join(f"%p{n}: i1" for n in range(CONDITIONS))
        self.emit(f"func.func {visibility} @{name}({declared(['%a', '%b', '%sum'])}, {flags}) -> ({types(2)}) {{", 0)
        self.lines += [f"%c{n} = arith.constant {n} : index" for n in range(4)]
        scope = ["%a", "%b", self.fresh(), self.fresh()]
        if self.rng.random() < 0.3:
            self.blocks(scope, 1, "return")
        else:
            self.region(scope, 2, "return", 2)
        return "\n".join([*self.lines, "}"])


def _dominators(targets):
    """Each block can fall through to the next, so a dominator always comes earlier."""
    blocks = range(len(targets))
    found = [{0}] + [set(blocks) for _ in blocks[1:]]
    for _, index in itertools.product(blocks, blocks[1:]):
        found[index] = {index} | set.intersection(*(found[other] for other in blocks if index in targets[other]))
    return found


def types(count):
    return ", ".join([T] * count)


def typed(values):
    return f"{', '.join(values)} : {types(len(values))}" if values else ""


def declared(values):
    return ", ".join(f"{value}: {T}" for value in values)


SIGNATURE = f"({types(3)}, {', '.join(['i1'] * CONDITIONS)}) -> ({types(2)})"
OBSERVE = f"""
func.func private @observe(%buffer: {T}, %sum: {T}) {{
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %one = arith.constant 1 : i32
  %prime = arith.constant 31 : i32
  %x = memref.load %buffer[%c0] : {T}
  %old = memref.load %sum[%c0] : {T}
  %scaled = arith.muli %old, %prime : i32
  %new = arith.addi %scaled, %x : i32
  memref.store %new, %sum[%c0] : {T}
  %ticks = memref.load %sum[%c1] : {T}
  %more = arith.addi %ticks, %one : i32
  memref.store %more, %sum[%c1] : {T}
  return
}}"""


def random_program(seed):
    """Its functions either call or write to buffers: a write would show the copy that a callee makes of a result."""
    rng = random.Random(seed)
    callees = ["callee"] * (rng.random() < 0.4)
    functions = [_Writer(rng, [], writes=False).function(name, "private") for name in callees]
    return "\n".join([OBSERVE, *functions, _Writer(rng, callees, writes=not callees).function("main", "")])


def random_program_inputs():
    buffers = [np.array(values, np.int32) for values in ([1, 2], [3, 4], [0, 0])]
    return [[*buffers, *flags] for flags in itertools.product([False, True], repeat=CONDITIONS)]


def assert_keeps_behaviour(text, pipeline, inputs, leak_free=True):
    """Returns the transformed module. The interpreter raises on a bad free, or on a use after one."""
    before, after = parse(text), transformed(text, pipeline)
    for arguments in inputs:
        wanted, got = (execute(module, arguments, entry="main") for module in (before, after))
        np.testing.assert_equal(got.results, wanted.results)
        np.testing.assert_equal(got.buffers, wanted.buffers)
        assert not (leak_free and got.leaks), arguments
    return after


def function(body, name="@main", results="T"):
    """A function of a buffer %a and conditions %p and %q. %n is 0 or 3; `T` is the type, and `NEW` a filled buffer."""
    numbers = itertools.count(10)

    def new(match):
        number, buffer = next(numbers), match[1]
        filling = f"%k{number} = arith.constant {number} : i32\nlinalg.fill ins(%k{number} : i32) outs({buffer} : T)"
        return f"{buffer} = memref.alloc() : T\n{filling}"

    constants = "\n".join(f"%c{n} = arith.constant {n} : index" for n in (0, 1, 3))
    head = (
        f"func.func {name}(%a: T, %p: i1, %q: i1) -> {results} {{\n{constants}\n%n = arith.select %q, %c3, %c0 : index"
    )
    return re.sub(r"\bT\b", T, "\n".join([head, re.sub(r"(%\w+) = NEW", new, body), "}\n"]))


def checked(text, pipeline=PIPELINE, leak_free=True):
    """`assert_keeps_behaviour` on all paths of a `function`."""
    inputs = [[np.array([1, 2], np.int32), *flags] for flags in itertools.product([False, True], repeat=2)]
    return assert_keeps_behaviour(text, pipeline, inputs, leak_free)
