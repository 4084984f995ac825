"""How the time to inline and to compile grows, on the shapes for which LLVM alone is quadratic or worse."""

from functools import partial

import pyopt
from benchmarks.measuring import figure, timed, times

T = "tensor<16xf32>"


def calls(depth):
    """A chain of private functions, each of which calls the next."""
    links = (
        f"""func.func private @f{k}(%x: {T}) -> {T} {{
          %y = arith.negf %x : {T}
          %z = call @f{k + 1}(%y) : ({T}) -> {T}
          return %z : {T} }}"""
        for k in range(depth)
    )
    last = f"func.func private @f{depth}(%x: {T}) -> {T} {{ return %x : {T} }}"
    return "\n".join([*links, last]).replace("private @f0(", "@main(")


def results(count):
    """A function that negates each of its arguments."""
    arguments, values = (", ".join(map(form.format, range(count))) for form in (f"%x{{}}: {T}", "%y{}"))
    body, types = "\n".join(f"%y{k} = arith.negf %x{k} : {T}" for k in range(count)), ", ".join([T] * count)
    return f"func.func @main({arguments}) -> ({types}) {{\n{body}\nreturn {values} : {types} }}"


def nest(depth):
    """Loops within loops, which carry a tensor."""
    body = f"%y{depth} = arith.negf %x{depth} : {T}"
    for k in reversed(range(depth)):
        body = f"""%y{k} = scf.for %i{k} = %c0 to %n step %c1 iter_args(%x{k + 1} = %x{k}) -> {T} {{
          {body}
          scf.yield %y{k + 1} : {T} }}"""
    return f"""func.func @main(%x0: {T}, %n: index) -> {T} {{
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      {body}
      return %y0 : {T} }}"""


def growth():
    def seconds(step, text):
        return min(timed(partial(step, pyopt.parse(text)))[1] for _ in range(2))

    steps = {"--inline": pyopt.PassManager.parse("inline").run, "pyopt.compile": pyopt.compile}
    rows = [
        ("--inline", calls, 2_000),
        *(("pyopt.compile", *row) for row in [(calls, 300), (results, 300), (nest, 100)]),
    ]
    for name, shape, size in rows:
        small, large = (seconds(steps[name], shape(each)) for each in (size // 10, size))
        yield {
            "Step": f"`{name}`",
            "Shape": f"`{shape.__name__}`, {size:,}",
            "Time": figure(large, " s"),
            "Beside a tenth of the size": times(large / small),
        }
