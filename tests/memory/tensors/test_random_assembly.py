"""Random programs that are dense in concats, pads and slice updates, which those of `pyopt.checking` are not."""

from random import Random

import pytest

from pyopt.interpreter import execute
from tests.memory.costs import agreeing, numbers

BATCH = 2


class Program:
    """Every tensor has the same rows, which may be dynamic. `widths` has the columns of each."""

    def __init__(self, seed):
        self.random = Random(seed)
        self.rows, self.row_size = self.random.choice([("?", "%n"), (BATCH, BATCH)])
        self.widths, self.lines, self.joined = {"%a": 2, "%b": 4}, [], []
        steps = [self.compute] * 3 + [self.accumulate, self.concat, self.concat, self.pad, self.update]
        for _ in range(self.random.randrange(3, 14)):
            self.random.choice(steps)()
        results = [*self.random.sample(list(self.widths), self.random.randrange(3)), list(self.widths)[-1]]
        types = self.types(*results)
        self.text = f"""func.func @main(%a: {self.type(2)}, %b: {self.type(4)}, %n: index, %c: i32) -> ({types}) {{
          {" ".join(self.lines)}
          return {", ".join(results)} : {types}
        }}"""

    def type(self, width):
        return f"tensor<{self.rows}x{width}xi32>"

    def types(self, *values):
        return ", ".join(self.type(self.widths[value]) for value in values)

    def define(self, width, text, *, is_visible=True):
        name = f"%v{len(self.lines)}"
        self.lines.append(f"{name} = {text}\n")
        if is_visible:
            self.widths[name] = width
        return name

    def pick(self, width=None):
        found = [value for value in self.widths if width in (None, self.widths[value]) and self.widths[value] < 20]
        return self.random.choice(found[-self.random.choice([1, 3, 99]) :])

    def empty(self, width):
        return self.define(width, f"tensor.empty({'%n' * (self.rows == '?')}) : {self.type(width)}", is_visible=False)

    def compute(self, x=None):
        x = x or self.pick()
        width, type = self.widths[x], self.types(x)
        y = self.pick(width)
        dest = self.pick(width) if self.random.random() < 0.2 else self.empty(width)
        op = self.random.choice(["add", "sub", "mul"])
        return self.define(width, f"linalg.{op} ins({x}, {y} : {type}, {type}) outs({dest} : {type}) -> {type}")

    def accumulate(self):
        x, width = self.pick(), self.random.choice([2, 4])
        type = self.type(width)
        fill = f"linalg.fill ins(%c : i32) outs({self.empty(width)} : {type}) -> {type}"
        dest = self.pick(width) if self.random.random() < 0.2 else self.define(width, fill)
        self.define(
            width,
            f"""linalg.generic {{
              indexing_maps = [affine_map<(i, j, k) -> (i, k)>, affine_map<(i, j, k) -> (i, j)>],
              iterator_types = ["parallel", "parallel", "reduction"]
            }} ins({x} : {self.types(x)}) outs({dest} : {type}) {{
              ^bb0(%x: i32, %sum: i32): %y = arith.addi %x, %sum : i32 linalg.yield %y : i32
            }} -> {type}""",
        )

    def concat(self):
        earlier = self.random.choice([[self.pick()], *self.joined[-2:]])
        self.joined.append(pieces := self.random.choice([[*earlier, self.pick()], [self.pick(), *earlier]]))
        width = sum(map(self.widths.get, pieces))
        self.define(width, f"tensor.concat dim(1) {', '.join(pieces)} : ({self.types(*pieces)}) -> {self.type(width)}")

    def pad(self):
        x, low = self.pick(), self.random.randrange(3)
        width, border = self.widths[x] + 2, "{ ^bb0(%i: index, %j: index): tensor.yield %c : i32 }"
        above = self.random.randrange(2) * (self.rows == "?")
        amounts, type = f"low[{above}, {low}] high[0, {2 - low}]", self.type(width)
        padded = self.define(
            width, f"tensor.pad {x} {amounts} {border} : {self.types(x)} to {type}", is_visible=not above
        )
        if above:
            self.define(width, f"tensor.extract_slice {padded}[0, 0] [%n, {width}] [1, 1] : {type} to {type}")

    def update(self):
        whole = self.pick()
        width = self.widths[whole]
        taken, put = (f"[0, {self.random.randrange(min(2, width - 1))}] [{self.row_size}, 2] [1, 1]" for _ in range(2))
        old = self.define(2, f"tensor.extract_slice {whole}{taken} : {self.types(whole)} to {self.type(2)}")
        new = self.compute(old) if self.random.random() < 0.7 else self.pick(2)
        self.define(width, f"tensor.insert_slice {new} into {whole}{put} : {self.type(2)} into {self.types(whole)}")


@pytest.mark.parametrize("seed", range(60))
def test_results_stay_the_same(seed):
    arguments = numbers(BATCH, 2), numbers(BATCH, 4), BATCH, 3
    module = agreeing(Program(seed).text, "bufferize-pipeline", *arguments)
    assert not execute(module, arguments).leaks
