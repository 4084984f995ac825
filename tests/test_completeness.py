"""Every op of every built-in dialect has each part that applies to it, or a stated reason not to.

A new op, or a new dialect, fails here until it has them. A reason that no op needs any more fails too.
"""

import pkgutil
from fnmatch import fnmatchcase
from importlib import import_module

from pyopt import ir, lowering
from pyopt.backends.llvm_ir.body import INSTRUCTIONS
from pyopt.bufferize import MODELS
from pyopt.checking.proving.executor import MEANINGS
from pyopt.dialects import linalg
from pyopt.interpreter import EVALUATORS
from pyopt.ir.late import is_built_in
from pyopt.ir.traits import ConstantLike, Elementwise, Terminator
from pyopt.lowering.frontends.driver import LOWERINGS
from pyopt.rewrite import FOLDERS, Patterns
from pyopt.schedules import PATTERN_SETS, STEPS
from pyopt.syntax.formats.compiler import format_of
from pyopt.transforms import CANONICAL_PATTERNS

BUILT_IN = [op for op in ir.all_op_classes() if is_built_in(op)]
OPS = [op for op in BUILT_IN if not op.name.startswith("transform.")]
FRONT_ENDS = "chlo.* sdy.* stablehlo.* tm_tensor.* tosa.*"
TENSORS = [ir.TensorType((4,) * rank, element) for rank in (1, 2) for element in (ir.F32, ir.I32, ir.INDEX)]


def assert_complete(has_part, reasons):
    """`reasons` gives, for each reason, the names of the ops that lack the part for it. `*` stands for any text."""
    lacking = [op.name for op in OPS if not has_part(op)]
    patterns = " ".join(reasons.values()).split()
    unexplained = [name for name in lacking if not any(fnmatchcase(name, pattern) for pattern in patterns)]
    outdated = [pattern for pattern in patterns if not any(fnmatchcase(name, pattern) for name in lacking)]
    assert (unexplained, outdated) == ([], [])


def modules_of(package):
    return [import_module(module.name) for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}.")]


def is_structural(op):
    """Whether the op only ends a region or holds a definition, so that the code for the op around it covers it."""
    return issubclass(op, ir.Symbol) or (Terminator in op.traits and not issubclass(op, ir.Branch))


def may_have_tensors(op):
    def accepts_a_tensor(field):
        if field.constraint is None:
            return field.like is None
        return not isinstance(field.constraint, ir.Type) and any(map(field.constraint.accepts, TENSORS))

    return any(map(accepts_a_tensor, [*op.schema.operands, *op.schema.results]))


def test_every_dialect_in_the_package_is_found():
    defined = [each for module in modules_of(import_module("pyopt.dialects")) for each in vars(module).values()]
    named = {each for each in defined if isinstance(each, type) and issubclass(each, ir.Op) and vars(each).get("name")}
    assert named
    assert named <= set(BUILT_IN)


def test_every_op_parses_and_prints_in_a_custom_form():
    def has_format(op):
        return op.format is not None and format_of(op).automaton.start and format_of(op).print

    generic = """
        llvm.intr.abs llvm.intr.ct?z llvm.intr.is.fpclass llvm.intr.mem* llvm.intr.prefetch llvm.intr.*.with.overflow
        llvm.intr.vector.reduce.* llvm.intr.vp.reduce.*
        stablehlo.batch_norm_* stablehlo.case stablehlo.dynamic_conv stablehlo.*gather stablehlo.if stablehlo.map
        stablehlo.reduce_window stablehlo.*scatter stablehlo.sort stablehlo.triangular_solve tosa.const"""
    assert_complete(has_format, {"MLIR too has only the generic form": generic})


def test_every_op_folds_or_has_a_canonical_pattern():
    def folds(op):
        return FOLDERS.get(op) or CANONICAL_PATTERNS.matching(op) or ConstantLike in op.traits or is_structural(op)

    reasons = {
        "LLVM simplifies it after translation": "llvm.* nvvm.* rocdl.*",
        "what it is lowered to folds": FRONT_ENDS,
        "its result is known only at run time": "gpu.*_id gpu.*_dim gpu.shuffle gpu.dynamic_shared_memory",
        "it is there for its effects": """
            affine.dma_* bufferization.dealloc_tensor bufferization.materialize_in_destination gpu.*alloc gpu.barrier
            gpu.host_* gpu.launch* gpu.memset gpu.printf memref.realloc ml_program.global_store vector.print""",
        "it stands for a symbol, which --inline and --sccp look into": "func.call memref.get_global ml_program.global_load*",
        "nothing has needed a folder yet; the op is right without one": """
            affine.parallel complex.* tensor.scatter math.fpowi memref.reshape vector.contract vector.fma vector.*reduction
            vector.*interleave vector.outerproduct vector.scan vector.step vector.type_cast""",
    }
    assert_complete(folds, reasons)


def test_every_op_on_tensors_has_a_bufferization_model():
    def bufferizes(op):  # --convert-elementwise-to-linalg makes a linalg.generic of an elementwise op
        return MODELS.get(op) or Elementwise in op.traits or not may_have_tensors(op)

    reasons = {
        "its verifier, or its parent's, refuses tensors": """
            affine.dma_* linalg.yield llvm.* memref.dma_start tensor.yield vector.broadcast
            vector.contract vector.extract vector.insert""",
        "only its reduction 'assign' could take a tensor, and that has no defined result": "affine.parallel",
        "it is spelled out before the analysis": "ml_program.* tensor.gather tensor.scatter",
        "it is lowered on tensors first": FRONT_ENDS,
        "a kernel takes buffers": "gpu.launch_func gpu.return",
        "on tensors it first becomes a sequential loop": "scf.parallel scf.reduce scf.reduce.return",
        "it has no meaning of its own, and is left to allow-unknown-ops": "builtin.unrealized_conversion_cast",
    }
    assert_complete(bufferizes, reasons)


def test_every_op_is_lowered_or_translated_to_llvm_ir():
    packages = [import_module(f"{lowering.__name__}.{name}") for name in ("loops", "llvm", "gpu.llvm")]
    members = [each for package in packages for module in modules_of(package) for each in vars(module).values()]
    tables = [each for each in members if isinstance(each, Patterns)]

    def is_lowered(op):
        has_pattern = any(table.matching(op) for table in tables) or issubclass(op, linalg.Structured)
        return has_pattern or LOWERINGS.get(op) or INSTRUCTIONS.get(op) or is_structural(op)

    reasons = {
        "bufferization replaces it": "ml_program.* tensor.* bufferization.*_tensor bufferization.materialize_in_destination",
        "the ops that use it look through it, and then it is dead": """
            stablehlo.after_all stablehlo.create_token stablehlo.tuple tosa.const_shape""",
        "it is decomposed on tensors": "linalg.pack linalg.unpack",
        "--convert-linalg-to-loops spells it out": "linalg.index linalg.softmax",
        "LLVM IR has it as a constant operand, not as an instruction": "llvm.mlir.*",
        "it ends with bufferization, or in --convert-bufferization-to-memref": """
            bufferization.clone bufferization.dealloc bufferization.to_buffer""",
        "--convert-scf-to-cf first makes scf.for loops of it": "scf.forall scf.parallel",
        "it is host code, which the interpreter runs beside compiled kernels": """
            gpu.*alloc gpu.host_* gpu.launch* gpu.mem* gpu.wait""",
        "a kernel that prints can only be simulated": "gpu.printf",
        "--reconcile-unrealized-casts cancels it against its inverse": "builtin.unrealized_conversion_cast",
    }
    assert_complete(is_lowered, reasons)


def test_every_op_of_a_schedule_has_a_step():
    control = "yield named_sequence sequence include foreach foreach_match collect_matching alternatives"
    lacking = {op.name for op in set(BUILT_IN) - set(OPS) if not STEPS.get(op) and not PATTERN_SETS.get(op)}
    assert lacking == {f"transform.{name}" for name in control.split()}


def test_every_op_can_be_run():
    def runs(op):
        return EVALUATORS.get(op) or is_structural(op)

    assert_complete(runs, {"its scf.forall runs it": "tensor.parallel_insert_slice"})


def test_every_op_has_a_symbolic_meaning():
    reasons = {
        "its scf.forall runs it": "tensor.parallel_insert_slice",
        "proofs stop above the LLVM dialect": "llvm.* nvvm.* rocdl.* builtin.unrealized_conversion_cast",
        "proofs have no model of threads or transfers in flight": "gpu.* *.dma_*",
        "proofs have no model of complex numbers, or of globals that are values": "complex.* ml_program.*",
        "proofs begin below the front ends' dialects": FRONT_ENDS,
        "proofs have no model of memrefs of vectors": "vector.type_cast",
    }
    assert_complete(lambda op: MEANINGS.get(op) or is_structural(op), reasons)
