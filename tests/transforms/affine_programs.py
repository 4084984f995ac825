"""Random nests of loops whose indices mix symbols, counters, and values that only folding shows to be either."""

import random
from typing import NamedTuple

SYMBOL, DIMENSION, OTHER = range(3)

_CALLEES = """
func.func private @first(%a: index, %b: index) -> index { return %a : index }
func.func private @product(%a: index, %b: index) -> index {
  %r = affine.apply affine_map<()[s0, s1] -> (s0 * s1)>()[%a, %b]
  return %r : index
}
"""


class Index(NamedTuple):
    name: str
    kind: int


def affine_program(seed):
    """`@main(%n, %m, %out)` adds a hash of every index that it computes to `%out`."""
    writer = _Writer(random.Random(seed))
    body = writer.block([Index(name, SYMBOL) for name in ("%n", "%m", "%c0", "%c1", "%c2")], depth=0)
    constants = "".join(f"%c{number} = arith.constant {number} : index\n" for number in range(3))
    return f"""{_CALLEES}
func.func @main(%n: index, %m: index, %out: memref<8xindex>) {{
{constants}%true = arith.constant true
{body}
return
}}"""


class _Writer:
    """Each statement gives its text and the indices that it defines."""

    def __init__(self, random):
        self.random, self.names = random, 0

    def name(self):
        self.names += 1
        return f"%v{self.names}"

    def pick(self, known, kinds=(SYMBOL, DIMENSION, OTHER)):
        return self.random.choice([index for index in known if index.kind in kinds][-self.random.choice([2, 4, 99]) :])

    def block(self, known, depth):
        known, lines = list(known), []
        statements = [self.apply] * 4 + [self.disguise] * 4 + [self.extremum, self.size]
        statements += [self.nest] * (6, 4, 2, 0)[depth]
        for _ in range(self.random.randint(2, 6) if depth else 2):
            text, defined = self.random.choice(statements)(known, depth)
            known += [index._replace(kind=index.kind if depth else SYMBOL) for index in defined]
            lines.append(text)
        return "\n".join([*lines, *(self.record(known, index) for index in known[-3:])])

    def record(self, known, index):
        dim, symbol = self.pick(known, (SYMBOL, DIMENSION)), self.pick(known, [SYMBOL])
        place = f"%out[(symbol({symbol.name}) * 3 + {dim.name}) mod 8] : memref<8xindex>"
        old, twice, new = self.name(), self.name(), self.name()
        return f"""{old} = affine.load {place}
{twice} = arith.muli {old}, %c2 : index
{new} = arith.addi {twice}, {index.name} : index
affine.store {new}, {place}"""

    def expression(self):
        terms = ["d0", "d0 * s0", "d0 * 0", "s0 * s1", "s0 * s0", "s1", "s0 - s1", "2"]
        terms += ["d0 floordiv (s0 mod 3 + 1)", "s1 mod (s0 mod 3 + 1)", "s0 ceildiv 2"]
        return " + ".join(self.random.sample(terms, self.random.randint(1, 2)))

    def inputs(self, known, dims, symbols):
        inputs = [self.pick(known, kinds) for kinds in (dims, symbols, symbols)]
        return "({})[{}, {}]".format(*(index.name for index in inputs)), max(index.kind for index in inputs)

    def apply(self, known, depth):
        inputs, kind = self.inputs(known, (SYMBOL, DIMENSION, OTHER), (SYMBOL, OTHER))
        name = self.name()
        return f"{name} = affine.apply affine_map<(d0)[s0, s1] -> ({self.expression()})>{inputs}", [Index(name, kind)]

    def extremum(self, known, depth):
        inputs, kind = self.inputs(known, *[(SYMBOL, DIMENSION, OTHER)] * 2)
        results = ", ".join(self.expression() for _ in range(self.random.randint(1, 2)))
        name, op = self.name(), self.random.choice(["min", "max"])
        text = f"{name} = affine.{op} affine_map<(d0)[s0, s1] -> ({results})>{inputs}"
        return text, [Index(name, kind and OTHER)]

    def disguise(self, known, depth):
        """Another name for an index."""
        (x, kind), (y, other), name = self.pick(known), self.pick(known), self.name()
        text, kind = self.random.choice([
            (f"arith.addi {x}, %c0 : index", kind and OTHER),
            (f"arith.muli {x}, %c0 : index", kind and OTHER),
            (f"arith.select %true, {x}, {y} : index", OTHER),
            (f"func.call @first({x}, {y}) : (index, index) -> index", OTHER),
            (f"func.call @product({x}, {y}) : (index, index) -> index", OTHER),
            (f"scf.execute_region -> index {{ scf.yield {x} : index }}", OTHER),
            (f"affine.linearize_index [{x}, {y}] by (4) : index", max(kind, other)),
        ])  # fmt: skip
        return f"{name} = {text}", [Index(name, kind)]

    def size(self, known, depth):
        x, size, buffer, name = self.pick(known), self.name(), self.name(), self.name()
        text = f"""{size} = affine.apply affine_map<(d0) -> (d0 mod 4)>({x.name})
{buffer} = memref.alloc({size}) : memref<?xf32>
{name} = memref.dim {buffer}, %c0 : memref<?xf32>
memref.dealloc {buffer} : memref<?xf32>"""
        return text, [Index(name, x.kind and OTHER)]

    def nest(self, known, depth):
        i, carried, result, (x, _) = self.name(), self.name(), self.name(), self.pick(known)
        inputs, _ = self.inputs(known, (SYMBOL, DIMENSION), [SYMBOL])

        def body(*defined):
            return self.block([*known, *defined], depth + 1)

        match self.random.randrange(6):
            case 0:
                condition = f"affine_set<(d0)[s0, s1] : ({self.expression()} >= 0)>{inputs}"
                return f"affine.if {condition} {{\n{body()}\n}}", []
            case 1:
                end = self.random.choice(["%c1", "%c2"])
                return f"scf.for {i} = %c0 to {end} step %c1 {{\n{body(Index(i, OTHER))}\n}}", []
            case 2:
                end = f"min affine_map<(d0)[s0, s1] -> (3, {self.expression()})>{inputs}"
                return f"affine.for {i} = 0 to {end} {{\n{body(Index(i, DIMENSION))}\n}}", []
        header = f"{result} = affine.for {i} = 1 to 3 iter_args({carried} = {x}) -> index"
        text = f"{header} {{\n{body(Index(carried, OTHER), Index(i, DIMENSION))}\naffine.yield {carried} : index\n}}"
        return text, [Index(result, OTHER)]
