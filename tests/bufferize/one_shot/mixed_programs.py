"""Random programs that pass values between tensors and memrefs, and write to both."""

import itertools
import random
from typing import NamedTuple

import numpy as np

T, M = "tensor<2xi32>", "memref<2xi32>"
STATE = f"i32, {T}, {M}"
GLOBALS = f"""
memref.global "private" @state : {M} = dense<[5, 6]>
memref.global "private" constant @table : {M} = dense<[7, 8]>"""


class _Scope(NamedTuple):
    """The values in scope. `sums` ends with a checksum of all that was read, so a wrong alias shows."""

    sums: list
    tensors: list
    memrefs: list
    read_only: list

    def nested(self):
        return _Scope(*map(list, self))


class _Writer:
    def __init__(self, rng, callees):
        self.rng, self.callees, self.lines = rng, callees, []
        self.names = (f"%v{n}" for n in itertools.count())

    def emit(self, text, results=1):
        names = [next(self.names) for _ in range(results)]
        self.lines.append(f"{', '.join(names)} = {text}" if names else text)
        return names[0] if results == 1 else names

    def pick(self, values):
        """Recent values are likelier, which makes chains."""
        return values[-1 - min(int(self.rng.expovariate(0.7)), len(values) - 1)]

    def choose(self, *texts):
        return self.rng.choice(texts)

    def state(self, scope):
        return scope.sums[-1], self.pick(scope.tensors), self.pick(scope.memrefs)

    def receive(self, scope, values):
        for known, value in zip(scope, values, strict=False):
            known.append(value)

    def block(self, scope, depth):
        steps = [self.allocate, self.global_, self.view, self.select, self.store, self.store, self.copy, self.load]
        steps += [self.to_tensor] * 4 + [self.to_buffer, self.to_buffer, self.materialize, self.materialize]
        steps += [self.insert, self.insert, self.add, self.constant, self.extract, self.extract]
        steps += [self.call] * 4 * bool(self.callees) + [self.branch, self.loop, self.loop, self.scratch] * bool(depth)
        for _ in range(self.rng.randrange(2, 5 + 2 * depth)):
            self.rng.choice(steps)(scope, depth - 1)

    def observe(self, scope, value):
        scaled = self.emit(f"arith.muli {scope.sums[-1]}, %prime : i32")
        scope.sums.append(self.emit(f"arith.addi {scaled}, {value} : i32"))

    def number(self):
        return self.emit(f"arith.constant {self.rng.randrange(10, 1000)} : i32")

    def allocate(self, scope, depth):
        scope.memrefs.append(self.emit(f"memref.alloc() : {M}"))
        self.emit(f"linalg.fill ins({self.number()} : i32) outs({scope.memrefs[-1]} : {M})", 0)

    def global_(self, scope, depth):
        name = self.choose("state", "state", "table")
        (scope.memrefs if name == "state" else scope.read_only).append(self.emit(f"memref.get_global @{name} : {M}"))

    def view(self, scope, depth):
        shape = f"to offset: [0], sizes: [2], strides: [1] : {M} to {M}"
        scope.memrefs.append(self.emit(f"memref.reinterpret_cast {self.pick(scope.memrefs)} {shape}"))

    def select(self, scope, depth):
        values, type = self.choose((scope.memrefs, M), (scope.tensors, T))
        values.append(self.emit(f"arith.select %p, {self.pick(values)}, {self.pick(values)} : {type}"))

    def store(self, scope, depth):
        self.emit(f"memref.store {self.number()}, {self.pick(scope.memrefs)}[%c0] : {M}", 0)

    def readable(self, scope):
        return self.pick(scope.read_only if scope.read_only and self.rng.random() < 0.4 else scope.memrefs)

    def copy(self, scope, depth):
        self.emit(f"memref.copy {self.readable(scope)}, {self.pick(scope.memrefs)} : {M} to {M}", 0)

    def load(self, scope, depth):
        self.observe(scope, self.emit(f"memref.load {self.readable(scope)}[%c0] : {M}"))

    def to_tensor(self, scope, depth):
        flags = self.choose("", "restrict", "restrict writable", "restrict writable")
        scope.tensors.append(self.emit(f"bufferization.to_tensor {self.readable(scope)} {flags} : {M} to {T}"))

    def to_buffer(self, scope, depth):
        values, flag = self.choose((scope.memrefs, ""), (scope.read_only, "read_only"))
        values.append(self.emit(f"bufferization.to_buffer {self.pick(scope.tensors)} {flag} : {T} to {M}"))

    def materialize(self, scope, depth):
        _, tensor, memref = self.state(scope)
        self.emit(f"bufferization.materialize_in_destination {tensor} in writable {memref} : ({T}, {M}) -> ()", 0)

    def insert(self, scope, depth):
        scope.tensors.append(self.emit(f"tensor.insert {self.number()} into {self.pick(scope.tensors)}[%c0] : {T}"))

    def add(self, scope, depth):
        a, b, out = (self.pick(scope.tensors) for _ in range(3))
        out = self.emit(f"tensor.empty() : {T}") if self.rng.random() < 0.5 else out
        scope.tensors.append(self.emit(f"linalg.add ins({a}, {b} : {T}, {T}) outs({out} : {T}) -> {T}"))

    def constant(self, scope, depth):
        scope.tensors.append(self.emit(f"arith.constant dense<[{self.rng.randrange(1000)}, 9]> : {T}"))

    def extract(self, scope, depth):
        self.observe(scope, self.emit(f"tensor.extract {self.pick(scope.tensors)}[%c0] : {T}"))

    def call(self, scope, depth):
        arguments = f"{', '.join(self.state(scope))}, %p"
        callee = self.rng.choice(self.callees)
        self.receive(scope, self.emit(f"func.call @{callee}({arguments}) : ({STATE}, i1) -> ({STATE})", 3))

    def region(self, scope, depth, terminator, arguments=()):
        inner = scope.nested()
        self.receive(inner, arguments)
        self.block(inner, depth)
        self.load(inner, depth)
        self.extract(inner, depth)
        self.emit(f"{terminator} {', '.join(self.state(inner))} : {STATE}\n}}", 0)

    def branch(self, scope, depth):
        results = self.emit(f"scf.if %p -> ({STATE}) {{", 3)
        self.region(scope, depth, "scf.yield")
        self.emit("else {", 0)
        self.region(scope, depth, "scf.yield")
        self.receive(scope, results)

    def loop(self, scope, depth):
        arguments = [next(self.names) for _ in range(3)]
        bindings = ", ".join(f"{name} = {init}" for name, init in zip(arguments, self.state(scope), strict=True))
        results = self.emit(f"scf.for {next(self.names)} = %c0 to %n step %c1 iter_args({bindings}) -> ({STATE}) {{", 3)
        self.region(scope, depth, "scf.yield", arguments)
        self.receive(scope, results)

    def scratch(self, scope, depth):
        """A buffer that the program frees. Only the tensors that were made meanwhile outlive it."""
        inner = scope._replace(memrefs=list(scope.memrefs), read_only=list(scope.read_only))
        self.allocate(inner, depth)
        buffer = inner.memrefs[-1]
        self.block(inner, depth)
        self.emit(f"memref.dealloc {buffer} : {M}", 0)

    def function(self, name, visibility, depth):
        self.emit(f"func.func {visibility} @{name}(%s: i32, %t: {T}, %m: {M}, %p: i1) -> ({STATE}) {{", 0)
        self.lines += [f"%c{n} = arith.constant {n} : index" for n in (0, 1, 3)]
        self.lines += ["%prime = arith.constant 31 : i32", "%n = arith.select %p, %c3, %c0 : index"]
        self.region(_Scope([], [], [], []), depth, "return", ["%s", "%t", "%m"])
        return "\n".join(self.lines)


def random_program(seed):
    rng = random.Random(seed)
    names = ["leaf", "helper"][: rng.randrange(3)]
    helpers = [_Writer(rng, names[:at]).function(name, "private", rng.randrange(2)) for at, name in enumerate(names)]
    return "\n".join([GLOBALS, *helpers, _Writer(rng, names).function("main", "", rng.randrange(3))])


def random_program_inputs():
    return [[1, np.array([1, 2], np.int32), np.array([3, 4], np.int32), flag] for flag in (False, True)]
