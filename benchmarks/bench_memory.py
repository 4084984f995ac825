"""What a run allocates and copies after --bufferize-pipeline, and what it would without each saving pass.

python benchmarks/bench_memory.py [FILE.mlir ...]
"""

import sys
from pathlib import Path

import pyopt
from pyopt.interpreter import execute
from pyopt.interpreter.calling import random_arguments
from pyopt.passes import BufferizePipeline, PlanMemory, memory

SAVING = [getattr(memory, name) for name in memory.__all__]


def measure(text, without=()):
    module = pyopt.parse(text)
    main = next(op for op in module.walk(pyopt.ir.FunctionLike) if op.visibility == "public")
    arguments = random_arguments(main, main.signature)
    pyopt.PassManager([step for step in BufferizePipeline().passes(module) if type(step) not in without]).run(module)
    return module, execute(module, arguments).statistics


def show(label, cost):
    print(f"{label:40}{cost.peak_bytes:>14,}{cost.bytes_copied:>14,}{cost.allocations:>13}")


def main(paths):
    for path in paths:
        text = path.read_text()
        print(f"{path.name:40}{'peak bytes':>14}{'copied bytes':>14}{'allocations':>13}")
        module, cost = measure(text)
        show("--bufferize-pipeline", cost)
        for step in BufferizePipeline().passes(pyopt.parse(text)):
            if type(step) in SAVING:
                show(f"  without {step.name}", measure(text, [type(step)])[1])
        show("  without any of them", measure(text, SAVING)[1])
        sys.stdout.flush()
        PlanMemory().run(module)


if __name__ == "__main__":
    main([Path(name) for name in sys.argv[1:]] or [Path(__file__).with_name("bert_layer.mlir")])
