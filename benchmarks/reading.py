"""A whole process that parses, verifies and prints."""

import os
import tempfile

from benchmarks.measuring import figure, measure_file
from benchmarks.racing import race

TYPE = "tensor<64x64xf32>"
LAYER = """
  %empty{n} = tensor.empty() : {t}
  %zeros{n} = linalg.fill ins(%zero : f32) outs(%empty{n} : {t}) -> {t}
  %product{n} = linalg.matmul ins(%x{n}, %w : {t}, {t}) outs(%zeros{n} : {t}) -> {t}
  %x{next} = linalg.generic {{indexing_maps = [#id, #id, #id], iterator_types = ["parallel", "parallel"]}}
      ins(%product{n}, %x{n} : {t}, {t}) outs(%empty{n} : {t}) {{
  ^bb0(%a: f32, %b: f32, %out: f32):
    %sum = arith.addf %a, %b : f32
    %relu = arith.maximumf %sum, %zero : f32
    linalg.yield %relu : f32
  }} -> {t}"""


def network(layers):
    body = "".join(LAYER.format(n=n, next=n + 1, t=TYPE) for n in range(layers))
    return f"""#id = affine_map<(i, j) -> (i, j)>
func.func @main(%x0: {TYPE}, %w: {TYPE}) -> {TYPE} {{
  %zero = arith.constant 0.0 : f32{body}
  func.return %x{layers} : {TYPE}
}}"""


def races():
    for text in map(network, (1, 1000)):
        cells = race(text, [], {"xdsl-opt": ["xdsl-opt"], "mlir-opt": ["mlir-opt-22"]})
        yield {"Lines": f"{len(text.splitlines()):,}", **cells}


def weights(megabytes=200):
    with tempfile.NamedTemporaryFile("w", suffix=".mlir") as file:
        file.write('%weights = arith.constant dense<"0x')
        for _ in range(megabytes):
            file.write(os.urandom(10**6).hex())
        print(f'"> : tensor<{megabytes}x250000xf32>', file=file, flush=True)
        for tool in ("pyopt", "mlir-opt-22"):
            if cost := measure_file([tool], file.name):
                yield {"Tool": tool, "Time": figure(cost.seconds, " s"), "Peak": figure(cost.bytes / 1e6, " MB")}
