"""Pickles and deep copies of IR."""

import copy
import pickle
import subprocess
import sys

import pytest

import pyopt
from pyopt import ir
from pyopt.dialects import arith
from pyopt.syntax import PrintOptions, print_op
from tests.support import EXAMPLES, ROOT, parse, transformed

LENGTH = 1500
CHAIN = "".join(f"%v{i + 1} = arith.negf %v{i} : f32\n" for i in range(LENGTH))
JUMPS = "".join(f"cf.br ^b{i}\n^b{i}:\n" for i in range(LENGTH))
MLP = (EXAMPLES / "mlp.mlir").read_text()
MODULES = {
    "use-def chain": lambda: parse(f"func.func @main(%v0: f32) -> f32 {{ {CHAIN} return %v{LENGTH} : f32 }}"),
    "blocks": lambda: parse(f"func.func @main() {{ {JUMPS} return }}"),
    "functions": lambda: parse("".join(f"func.func private @f{i}()\n" for i in range(LENGTH))),
    "nesting": lambda: parse('"x.y"() ({' * 250 + "}) : () -> ()" * 250),
    "cycle": lambda: parse('%a = "x.y"(%b) {k = distinct[0]<1>} : (i1) -> i1\n%b = "x.y"(%a) : (i1) -> i1'),
    "resources": lambda: parse(
        '"x.y"() {w = dense_resource<w> : tensor<1xi8>} : () -> ()\n'
        '{-# dialect_resources: {builtin: {w: "0x0100000007"}}, external_resources: {tool: {flag: true}} #-}'
    ),
    "linalg": lambda: parse(MLP),
    "vectors": lambda: transformed(MLP, "cpu-pipeline"),
    "kernels": lambda: transformed(MLP, "gpu-pipeline"),
    "llvm": lambda: pyopt.parse_file(ROOT / "tests/dialects/llvm/every_op.mlir"),
}

each_way = pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda thing: pickle.loads(pickle.dumps(thing))])


@each_way
@pytest.mark.parametrize("make", MODULES.values(), ids=MODULES)
def test_a_copy_is_the_same_ir_and_shares_no_op(make, duplicate):
    twin = duplicate(module := make())
    pyopt.verify(twin)
    assert print_op(twin, PrintOptions(debug_info=True)) == print_op(module, PrintOptions(debug_info=True))
    assert set(twin.walk()).isdisjoint(module.walk())


@each_way
def test_nodes_that_are_copied_together_stay_connected(duplicate):
    module = MODULES["use-def chain"]()
    *_, last = module.walk(arith.NegF)
    value, op, twin = duplicate((last.operands[0], last, module))
    assert twin.contains(op)
    assert value.users == [op]
    op.replace_with([value])
    assert (pyopt.run(twin, 2.0), pyopt.run(module, 2.0)) == (-2.0, 2.0)


@each_way
def test_a_detached_op_and_a_replaced_argument_are_copied(duplicate):
    block = ir.Block([ir.F32])
    op = arith.NegF(block.arguments[0])
    block.replace_arguments([ir.F64])
    (operand,) = duplicate(op).operands
    assert (operand.type, operand.block.argument_types) == (ir.F32, (ir.F64,))


def test_a_pickle_opens_in_a_process_that_has_loaded_no_dialect():
    module = parse(MLP + '"x.y"() : () -> ()')
    script = "import pickle, sys; print(pickle.load(sys.stdin.buffer))"
    done = subprocess.run([sys.executable, "-c", script], input=pickle.dumps(module), capture_output=True, check=True)
    assert done.stdout.decode() == f"{module}\n"


def test_a_shallow_copy_is_refused():
    with pytest.raises(TypeError, match=r"use op\.clone\(\)"):
        copy.copy(parse(MLP))
