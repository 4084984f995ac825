"""The CPU time of a whole process that parses, verifies and prints, beside its peers.

    python benchmarks/bench_reading.py

The ratios need `xdsl-opt` on PATH (pip install xdsl). Exits 1 if one misses its target.
"""

import compileall
import shutil
import sys

from processes import measure

import pyopt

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

# The layers of the network, and how many times as fast as xdsl-opt pyopt should be.
RACES = {"start-up": (1, 2.5), "long file": (1000, 5)}


def network(layers):
    body = "".join(LAYER.format(n=n, next=n + 1, t=TYPE) for n in range(layers))
    return f"""#id = affine_map<(i, j) -> (i, j)>
func.func @main(%x0: {TYPE}, %w: {TYPE}) -> {TYPE} {{
  %zero = arith.constant 0.0 : f32{body}
  func.return %x{layers} : {TYPE}
}}"""


def race(name, layers, target):
    tools = ["pyopt", *filter(shutil.which, ["xdsl-opt", "mlir-opt-22"])]
    text = network(layers)
    best = {tool: min(measure([tool], text).seconds for _ in range(4)) for tool in tools}
    print(f"{name}, {len(text.splitlines())} lines:", ", ".join(f"{tool} {s:.2f} s" for tool, s in best.items()))
    if "xdsl-opt" not in best:
        return True
    print(f"{name}: pyopt is {best['xdsl-opt'] / best['pyopt']:.1f} times as fast as xdsl-opt")
    return best["xdsl-opt"] >= target * best["pyopt"]


if __name__ == "__main__":
    compileall.compile_dir(pyopt.__path__[0], quiet=1)  # as pip does, unless the install is editable
    met = [race(name, *settings) for name, settings in RACES.items()]
    sys.exit(not all(met))
