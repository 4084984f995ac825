"""Takes a small network from tensors to machine code, and shows that every level gives the same result.

python examples/demo.py
"""

from importlib.util import find_spec
from pathlib import Path

import numpy as np

import pyopt

LEVELS = {
    "memrefs": "bufferize-pipeline",
    "loops": "convert-linalg-to-loops",
    "LLVM dialect": "lower-to-llvm-pipeline",
}

module = pyopt.parse_file(Path(__file__).with_name("mlp.mlir"))
random = np.random.default_rng(0)
arguments = [random.normal(size=shape).astype(np.float32) for shape in [(2, 8), (8, 8), (8,), (8, 3)]]

results = {"tensors": pyopt.run(module, *arguments)}
for level, pipeline in LEVELS.items():
    pyopt.PassManager.parse(pipeline).run(module)
    if level == "memrefs":
        print(module)
    results[level] = pyopt.run(module, *arguments, check_leaks=True)
if find_spec("llvmlite"):
    results["native code"] = pyopt.compile(module)(*arguments)

x, w1, bias, w2 = arguments
results["numpy"] = np.maximum(x @ w1 + bias, 0) @ w2
for level, result in results.items():
    print(f"{level:>12}: {np.array2string(result.ravel(), precision=4)}")
    np.testing.assert_allclose(result, results["numpy"], rtol=1e-4)
print("All levels agree, and nothing leaks.")
