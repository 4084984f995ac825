"""Structured ops as text, and a check that passes keep what they compute."""

import numpy as np

import pyopt
from tests.lowering.behaviour import lowered_alike

DTYPES = {"f16": np.float16, "f32": np.float32, "f64": np.float64, "i8": np.int8, "i32": np.int32, "i64": np.int64}
MULTIPLY_ADD = "%p = arith.mulf %a, %b : f32\n%s = arith.addf %c, %p : f32\nlinalg.yield %s : f32"


def numbers(shape, element="f32", seed=0):
    """Small integers, whose sums are exact in any order."""
    return np.random.default_rng([seed, *shape]).integers(-4, 5, shape).astype(DTYPES[element])


def generic(loops, operands, payload, outputs=1, dynamic=False):
    """A function of one `linalg.generic` on memrefs, and arguments for it.

    Each operand is `(indices, shape)` or `(indices, shape, element)`. The payload calls them %a, %b, and so on.
    """
    operands = [(*operand, "f32")[:3] for operand in operands]
    names = [chr(ord("a") + at) for at in range(len(operands))]
    size = "?x" if dynamic else "{}x"
    types = [f"memref<{''.join(map(size.format, shape))}{element}>" for _, shape, element in operands]
    maps = ", ".join(f"affine_map<({', '.join(loops)}) -> ({indices})>" for indices, _, _ in operands)
    iterators = ", ".join('"parallel"' if loop in operands[-1][0] else '"reduction"' for loop in loops)

    def listed(word, part):
        return f"{word}({', '.join(f'%m{name}' for name in names[part])} : {', '.join(types[part])})" * bool(
            names[part]
        )

    text = f"""
    func.func @main({", ".join(f"%m{name}: {type}" for name, type in zip(names, types, strict=True))}) {{
      linalg.generic {{indexing_maps = [{maps}], iterator_types = [{iterators}]}}
          {listed("ins", slice(-outputs))} {listed("outs", slice(-outputs, None))} {{
      ^bb0({", ".join(f"%{name}: {operand[2]}" for name, operand in zip(names, operands, strict=True))}):
        {payload}
      }}
      return
    }}"""
    return text, [numbers(shape, element, seed) for seed, (_, shape, element) in enumerate(operands)]


def alike(case, pipeline, gone=("linalg",)):
    text, arguments = case
    return lowered_alike(text, pipeline, arguments, gone=gone)


def assert_native_agrees(case, pipeline="cpu-pipeline", threads=1):
    """On the memrefs that the function writes, and on its result."""
    text, arguments = case
    module, (want, got) = pyopt.parse(text), ([argument.copy() for argument in arguments] for _ in range(2))
    want.append(pyopt.run(module, *want, mutate=True))
    got.append(pyopt.compile(module, pipeline=pipeline, threads=threads)(*got, mutate=True))
    np.testing.assert_equal(got, want)
