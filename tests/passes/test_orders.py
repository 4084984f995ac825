"""No order of built-in passes is a bug: each pass works, or refuses its input at an op."""

import re
from itertools import islice
from random import Random
from typing import Literal, get_args, get_origin

import pytest

import pyopt
from pyopt import ir
from pyopt.backends import to_llvm_ir
from pyopt.ir.late import is_built_in
from pyopt.manager.base import all_passes
from tests.support import EXAMPLES, count, parse, transformed

PASSES = {name: kind for name, kind in sorted(all_passes().items()) if is_built_in(kind)}
LOWERINGS = [name for name in PASSES if name.startswith(("convert-", "lower-", "finalize-", "one-shot", "bufferize"))]
PROGRAMS = sorted(path.stem for path in EXAMPLES.glob("*.mlir") if path.stem != "custom_dialect")
SIZES = ("tile-sizes", "parallel-loop-tile-sizes", "multiples")


def random_pass(random):
    """A pass as pipeline text. Lowerings are favoured, since it takes several to reach a mix of levels."""
    kind = PASSES[random.choice(random.choice([LOWERINGS, list(PASSES)]))]
    options = []
    for field, option in kind.options.items():
        hint = kind.option_types()[field]
        if option.name in SIZES:
            options.append(f"{option.name}={random.randint(2, 4)},{random.randint(2, 4)}")
        elif hint is bool and random.random() < 0.25:
            options.append(f"{option.name}={int(not option.default)}")
        elif get_origin(hint) is Literal and random.random() < 0.25:
            options.append(f"{option.name}={{{random.choice(get_args(hint))}}}")
    text = f"{kind.name}{{{' '.join(options)}}}"
    return f"func.func({text})" if random.random() < 0.1 else text


def run_random_order(text, random, length):
    """Run random passes, taking back each that refuses. Returns how many changed the program."""
    order, changes = [], 0
    for _ in range(length):
        module, step = parse(text), random_pass(random)
        try:
            pyopt.PassManager.parse(step).run(module)
        except Exception as failure:
            if isinstance(failure, pyopt.Error) and not isinstance(failure, ir.MisuseError):
                continue
            failure.add_note(f"--pass-pipeline='{','.join([*order, step])}'")
            raise
        order.append(step)
        changes += text != (text := str(module))
    return changes


@pytest.mark.parametrize("program", PROGRAMS)
def test_no_order_of_passes_is_a_bug(program):
    text = str(pyopt.parse_file(EXAMPLES / f"{program}.mlir"))
    changes = (run_random_order(text, Random(f"{program} {seed}"), length=10) for seed in range(10))
    assert sum(islice(changes, 3)) or any(changes)  # few passes find work in a small program


def test_a_payload_on_tensors_gets_no_kernel():
    text = (EXAMPLES / "mlp.mlir").read_text()
    assert str(transformed(text, "gpu-place-buffers")) == str(parse(text))


def test_a_buffer_that_lowered_code_returns_is_not_freed():
    text = (EXAMPLES / "insert_conflict.mlir").read_text()
    lowering = "one-shot-bufferize{bufferize-function-boundaries},convert-func-to-llvm"
    with pytest.raises(pyopt.Error, match=r"'llvm\.return' .* run --buffer-deallocation-pipeline before"):
        transformed(text, f"{lowering},buffer-deallocation-pipeline")


def test_a_nested_pass_may_declare_what_it_calls():
    text = """func.func @f(%c: i1) {
      cf.assert %c, "first"
      return
    }
    func.func @main(%c: i1) {
      cf.assert %c, "second"
      call @f(%c) : (i1) -> ()
      return
    }"""
    assert count(transformed(text, "func.func(convert-cf-to-llvm)"), "llvm.mlir.global") == 2


@pytest.mark.parametrize("last", ["convert-to-llvm{full}", "reconcile-unrealized-casts"])
def test_the_op_in_the_way_is_blamed_and_not_its_casts(last):
    text = """func.func @main(%m: memref<f32>) -> f32 {
      %r = affine.load %m[] : memref<f32>
      return %r : f32
    }"""
    with pytest.raises(pyopt.Error, match=r"'affine\.load' .* run --lower-affine first") as caught:
        to_llvm_ir(transformed(text, f"convert-to-llvm,{last}"))
    assert caught.value.location.line == 2


def follow_advice(text):
    """Translate to LLVM IR, running each pass that an error asks for."""
    for _ in range(20):
        try:
            return to_llvm_ir(parse(text))
        except pyopt.Error as error:
            text = run_advised_pass(text, error)
    pytest.fail("the advice goes round in circles")


def run_advised_pass(text, error):
    name, options = re.search(r"run --([\w-]+)=?(\S*) first", error.message).groups()
    return str(transformed(text, f"{name}{{{options}}}"))


@pytest.mark.parametrize("program", ["mlp", "insert_conflict", "function_boundaries", "strided_load"])
@pytest.mark.parametrize("first", ["cse", "convert-to-llvm", "one-shot-bufferize", "convert-scf-to-cf"])
def test_following_the_errors_leads_to_llvm_ir(program, first):
    assert "define " in follow_advice(str(transformed((EXAMPLES / f"{program}.mlir").read_text(), first)))
