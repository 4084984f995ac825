import pytest

import pyopt
from pyopt.backends import to_assembly, to_llvm_ir, to_object
from tests.support import transformed

pytest.importorskip("llvmlite")

SQUARE = """func.func @main(%x: tensor<?xf32>) -> tensor<?xf32> {
  %y = arith.mulf %x, %x : tensor<?xf32>
  return %y : tensor<?xf32>
}"""
X86, AARCH64, ARM, RISCV = 62, 183, 40, 243


def tuned(target):
    return transformed(SQUARE, f"cpu-pipeline{{target={target} parallel=false}}")


@pytest.mark.parametrize(
    ("target", "triple", "cpu", "machine", "bits"),
    [
        ("neon", None, None, AARCH64, 64),
        ("neon", "aarch64", "neoverse-n1", AARCH64, 64),
        ("sse", None, None, X86, 64),
        ("avx2", "x86_64-linux-gnu", "znver2", X86, 64),
        ("avx512", "x86_64-linux-gnu", "skylake-avx512", X86, 64),
        ("sse", "x86_64-linux-gnu", "sandybridge", X86, 64),
        ("scalar64", "riscv64-linux-gnu", None, RISCV, 64),
        ("scalar32", "riscv32-none-elf", None, RISCV, 32),
        ("scalar32", "arm-none-eabi", "cortex-m0", ARM, 32),
        ("scalar32", "thumbv8m.main-none-eabihf", None, ARM, 32),
    ],
)
def test_an_object_is_for_the_processor(target, triple, cpu, machine, bits):
    image = to_object(tuned(target), target=triple, cpu=cpu)
    assert (image[:4], 32 * image[4], image[18]) == (b"\x7fELF", bits, machine)


@pytest.mark.parametrize(("target", "widest"), [("sse", "xmm"), ("avx2", "ymm"), ("avx512", "zmm")])
def test_code_uses_the_registers_that_it_was_tuned_for(target, widest):
    assembly = to_assembly(tuned(target))
    assert max(name for name in ("xmm", "ymm", "zmm") if name in assembly) == widest
    assert ("vmulps" in assembly) == (target != "sse")


def test_the_triple_of_a_module_is_followed():
    module = transformed(
        f'module attributes {{llvm.target_triple = "aarch64-linux-gnu"}} {{ {SQUARE} }}', "lower-to-llvm-pipeline"
    )
    assert to_object(module)[18] == AARCH64
    with pytest.raises(pyopt.Error, match="is for the triple aarch64"):
        to_object(module, target="riscv64")


@pytest.mark.parametrize(
    ("pipeline", "triple", "cpu", "words"),
    [
        ("cpu-pipeline{target=avx2}", "aarch64", None, "tuned for 'avx2'.*run the passes with target=neon"),
        ("cpu-pipeline{target=avx2}", "x86_64", "x86-64-v2", "target=sse"),
        ("cpu-pipeline", "riscv64", None, "target=scalar64"),
        ("cpu-pipeline{target=scalar32}", None, None, "choose one with --target"),
        ("lower-to-llvm-pipeline", "arm", None, "pointers of 64 bits"),
        ("lower-to-llvm-pipeline", "armeb-none-eabi", None, "little-endian"),
        ("lower-to-llvm-pipeline", "aarch64", "znver2", "not a recognized processor"),
        ("record-target{target=neon},cpu-pipeline{target=sse}", None, None, "cannot be for 'sse' too"),
    ],
)
def test_a_mismatch_is_an_error(pipeline, triple, cpu, words):
    with pytest.raises(pyopt.Error, match=words):
        to_object(transformed(SQUARE, pipeline), target=triple, cpu=cpu)


def narrow(number):
    text = f"func.func @main() -> index {{ %n = arith.constant {number} : index return %n : index }}"
    return to_llvm_ir(transformed(text, "record-target{target=scalar32},lower-to-llvm-pipeline"))


def test_an_index_has_the_width_of_a_pointer():
    assert "@malloc(i32)" in (text := to_llvm_ir(tuned("scalar32"), target="arm")) and " i64" not in text
    assert f"ret i32 {2**31 - 1}" in narrow(2**63 - 1)
    with pytest.raises(pyopt.Error, match="4294967296 does not fit the target's 32 bits"):
        narrow(2**32)
