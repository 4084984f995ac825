"""The memory that programs need after --bufferize-pipeline. Bytes are the same on any machine."""

import json
import tempfile

import pyopt
from benchmarks import peers
from benchmarks.programs import NETWORKS, read_model
from pyopt import ir
from pyopt.dialects import linalg, memref
from pyopt.interpreter import execute
from pyopt.passes import BufferizePipeline, PlanMemory
from pyopt.report.profile import profile
from pyopt.runtime.calling import entry_function, random_arguments


def footprint(module):
    """The peak and the bytes copied, read off IR that has no loops."""
    constants = sum(ir.byte_size(op.type) for op in module.walk(memref.Global))
    copies = [op for op in module.walk() if isinstance(op, memref.Copy | linalg.Copy)]
    return profile(module).peak + constants, sum(ir.byte_size(op.operands[0].type) for op in copies)


def with_upstream(text, flags):
    return footprint(pyopt.parse(peers.mlir_opt(text, flags))) if peers.HAS_MLIR else (None, None)


def with_iree(text):
    from iree import compiler

    with tempfile.NamedTemporaryFile() as file:
        statistics = [
            "--iree-scheduling-dump-statistics-format=json",
            f"--iree-scheduling-dump-statistics-file={file.name}",
        ]
        compiler.compile_str(text, extra_args=[*peers.IREE_HOST, "--compile-to=stream", *statistics])
        return json.load(file)["stream-aggregate"]["execution"]["transient-memory-size"]


def models():
    for name in NETWORKS:
        text = read_model(name)
        module, planning = pyopt.parse(text), PlanMemory()
        pyopt.PassManager([BufferizePipeline()]).run(module)
        (peak, copied), (usual, their_copies) = footprint(module), with_upstream(text, peers.USUAL_BUFFERIZATION)
        with ir.handling_diagnostics(lambda remark: None):
            planning.run(module)
        sizes = {
            "Peak": peak,
            "MLIR, usual passes": usual,
            "MLIR, best passes": with_upstream(text, peers.BEST_BUFFERIZATION)[0],
            "IREE": peers.HAS_IREE and with_iree(text),
            "Copied": copied,
            "Copied by MLIR": their_copies,
            "Arena": planning.statistics["bytes"],
            "Its lower bound": planning.statistics["bound"],
        }
        yield {"Model": f"`{name}`"} | {k: None if v is None else f"{v / 2**20:,.1f}" for k, v in sizes.items()}


def savings():
    """What a run allocates and copies, and what it would without each saving pass."""
    text = read_model("bert_layer")
    steps = dict.fromkeys(map(type, BufferizePipeline().passes(pyopt.parse(text))))
    used = [step for step in steps if step.__module__.startswith("pyopt.memory.tensors.")]
    cases = {"All": [], **{f"Without `{step.name}`": [step] for step in used}, "Without any of them": used}
    for label, without in cases.items():
        module = pyopt.parse(text)
        main = entry_function(module)
        arguments = random_arguments(main, main.signature)
        pyopt.PassManager([each for each in BufferizePipeline().passes(module) if type(each) not in without]).run(
            module
        )
        cost = execute(module, arguments).statistics
        sizes = {"Peak bytes": cost.peak_bytes, "Copied bytes": cost.bytes_copied, "Allocations": cost.allocations}
        yield {"Passes": label} | {column: f"{size:,}" for column, size in sizes.items()}
