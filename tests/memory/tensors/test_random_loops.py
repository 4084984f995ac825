"""Random programs that are dense in loops and branches which compute new tensors from carried ones."""

from functools import partial
from random import Random

import pytest

from tests.memory.costs import cost, numbers


class Program:
    """No op names a destination that it does not make, but for the loops of a program that `lends` them any tensor."""

    def __init__(self, seed):
        self.random, self.count, self.callees = Random(seed), 0, []
        self.size = self.random.choice(["4", "4", "?"])
        self.lends = seed % 3 == 0
        self.type = f"tensor<{self.size}xi32>"
        self.text = "\n".join([self.function("@main", 3, 2), *self.callees])

    def function(self, name, depth, count):
        return f"""func.func {name}(%a: {self.type}, %b: {self.type}, %n: index, %v: i32) -> ({self.types(count)}) {{
          %c0 = arith.constant 0 : index %c1 = arith.constant 1 : index %c2 = arith.constant 2 : index
          {self.block(["%a", "%b"], ["%n"], depth, "return", count)}
        }}"""

    def name(self):
        self.count += 1
        return f"%v{self.count}"

    def types(self, count):
        return ", ".join([self.type] * count)

    def pick(self, scope):
        return self.random.choice(scope[-self.random.choice([1, 2, 3, 99]) :])

    def block(self, scope, counters, depth, terminator, count):
        scope, lines = list(scope), []
        steps = [self.elementwise] * 2 + [self.reduction, self.splat, self.reversal]
        steps += (
            [self.shift] * (self.size == "4") + [self.branch, self.loop] * min(depth, 2) + [self.call] * (depth > 0)
        )
        for _ in range(self.random.randrange(4) + (depth == 3)):
            text, results = self.random.choice(steps)(scope, counters, depth - 1)
            lines.append(text)
            scope += results
        handed = ", ".join(self.pick(scope) for _ in range(count))
        return "\n".join([*lines, f"{terminator} {handed} : {self.types(count)}"])

    def empty(self, result, scope):
        size = f"{result}_size = tensor.dim {self.pick(scope)}, %c0 : {self.type}\n" * (self.size == "?")
        return f"{size}{result}_empty = tensor.empty({f'{result}_size' * bool(size)}) : {self.type}\n"

    def elementwise(self, scope, *_):
        result, op = self.name(), self.random.choice(["add", "sub"])
        inputs = f"ins({self.pick(scope)}, {self.pick(scope)} : {self.types(2)})"
        text = f"{result} = linalg.{op} {inputs} outs({result}_empty : {self.type}) -> {self.type}"
        return self.empty(result, scope) + text, [result]

    def reduction(self, scope, *_):
        result, type = self.name(), self.type
        text = f"""{result}_fill = linalg.fill ins(%v : i32) outs({result}_empty : {type}) -> {type}
        {result} = linalg.generic {{
          indexing_maps = [affine_map<(i, k) -> (k)>, affine_map<(i, k) -> (i)>, affine_map<(i, k) -> (i)>],
          iterator_types = ["parallel", "reduction"]
        }} ins({self.pick(scope)}, {self.pick(scope)} : {type}, {type}) outs({result}_fill : {type}) {{
          ^bb0(%x: i32, %y: i32, %sum: i32):
          %z = arith.xori %x, %y : i32 %next = arith.addi %z, %sum : i32 linalg.yield %next : i32
        }} -> {type}"""
        return self.empty(result, scope) + text, [result]

    def splat(self, *_):
        result = self.name()
        sizes = f"[{result}_size]" * (self.size == "?")
        return f"{result}_size = arith.constant 4 : index {result} = tensor.splat %v{sizes} : {self.type}", [result]

    def reversal(self, scope, *_):
        result, source = self.name(), self.pick(scope)
        text = f"""{result}_size = tensor.dim {source}, %c0 : {self.type}
        {result} = tensor.generate {f"{result}_size" * (self.size == "?")} {{ ^bb0(%i: index):
          %j = affine.apply affine_map<(i) -> (3 - i)>(%i)
          %x = tensor.extract {source}[%j] : {self.type}
          tensor.yield %x : i32
        }} : {self.type}"""
        return text, [result]

    def shift(self, scope, *_):
        """A concat, a pad, or the reshape of a list of elements."""
        result, half, type = self.name(), "tensor<2xi32>", self.type
        whole = self.random.choice(
            [
                f"{result} = tensor.concat dim(0) {result}_half, {result}_half : ({half}, {half}) -> {type}",
                f"""{result} = tensor.pad {result}_half low[0] high[2] {{ ^bb0(%i: index): tensor.yield %v : i32 }}
                    : {half} to {type}""",
                f"""{result}_x = tensor.extract {result}_half[%c1] : {half}
                {result}_grid = tensor.from_elements {result}_x, %v, %v, {result}_x : tensor<2x2xi32>
                {result} = tensor.collapse_shape {result}_grid [[0, 1]] : tensor<2x2xi32> into {type}""",
            ]
        )
        return f"{result}_half = tensor.extract_slice {self.pick(scope)}[1] [2] [1] : {type} to {half} {whole}", [
            result
        ]

    def call(self, scope, counters, depth):
        name, count = self.name(), self.random.choice([1, 1, 2])
        self.callees.append(self.function(f"private @{name[1:]}", depth, count))
        text = f"""{name}:{count} = func.call @{name[1:]}({self.pick(scope)}, {self.pick(scope)}, {self.pick(counters)}, %v)
            : ({self.types(2)}, index, i32) -> ({self.types(count)})"""
        return text, [f"{name}#{index}" for index in range(count)]

    def branch(self, scope, counters, depth):
        name, count = self.name(), self.random.choice([1, 1, 2])
        then, otherwise = (self.block(scope, counters, depth, "scf.yield", count) for _ in range(2))
        text = f"""{name}_rest = arith.remui {self.pick(counters)}, %c2 : index
        {name}_odd = arith.cmpi eq, {name}_rest, %c1 : index
        {name}:{count} = scf.if {name}_odd -> ({self.types(count)}) {{ {then} }} else {{ {otherwise} }}"""
        return text, [f"{name}#{index}" for index in range(count)]

    def loop(self, scope, counters, depth):
        name, count = self.name(), self.random.choice([1, 1, 2, 3])
        starts = [("", [self.pick(scope)]) if self.lends else self.elementwise(scope) for _ in range(count)]
        carried, types = [self.name() for _ in range(count)], self.types(count)
        inits = ", ".join(f"{argument} = {init}" for argument, (_, [init]) in zip(carried, starts, strict=True))
        body = partial(self.block, scope + carried, [*counters, f"{name}_i"], depth, count=count)
        if dialect := self.random.choice(["scf", "affine", None]):
            bounds = "%c0 to %n step %c1" if dialect == "scf" else "0 to %n"
            header = f"{name}:{count} = {dialect}.for {name}_i = {bounds} iter_args({inits}) -> ({types})"
            text = f"{header} {{ {body(f'{dialect}.yield')} }}"
        else:
            text = self.while_loop(name, carried, [init for _, [init] in starts], body)
        return "\n".join([*(start for start, _ in starts), text]), [f"{name}#{index}" for index in range(count)]

    def while_loop(self, name, carried, inits, body):
        """The work is done in either region, and the first one counts."""
        types, idle = self.types(len(carried)), [self.name() for _ in carried]
        works_first = self.random.random() < 0.5
        first, second = (carried, idle) if works_first else (idle, carried)
        counter, counted = (f"{name}_i", f"{name}_j") if works_first else (f"{name}_j", f"{name}_i")

        def half(is_working, terminator, number):
            text = body(terminator) if is_working else f"{terminator} {', '.join(idle)} : {types}"
            return f"{text.removesuffix(f' : {types}')}, {number} : {types}, index"

        return f"""{name}:{len(carried) + 1} = scf.while ({", ".join(map("{} = {}".format, first, inits))},
            {counter} = %c0) : ({types}, index) -> ({types}, index) {{
          {name}_again = arith.cmpi ult, {counter}, %n : index
          {name}_next = arith.addi {counter}, %c1 : index
          {half(works_first, f"scf.condition({name}_again)", f"{name}_next")}
        }} do {{ ^bb0({", ".join(f"{each}: {self.type}" for each in second)}, {counted}: index):
          {half(not works_first, "scf.yield", counted)}
        }}"""


@pytest.mark.parametrize("seed", range(40))
def test_results_stay_the_same_and_arguments_are_spared(seed):
    program = Program(seed)
    cost(
        program.text,
        numbers(4),
        numbers(2, 2).ravel() + 1,
        seed % 4,
        3,
        writes=None if program.lends else (),
        saved_by=None,
    )
