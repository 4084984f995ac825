"""Files as people save them, and messages that name the cause."""

import pytest

import pyopt
from tests.support import parse

CLEAN = '// café ☕\nfunc.func @f() attributes {a.note = "naïve"} {\n  return // done\n}\n'


@pytest.mark.parametrize(
    "data",
    [
        pytest.param(CLEAN.replace("\n", "\r\n").encode(), id="crlf"),
        pytest.param(CLEAN.replace("\n", "\r").encode(), id="cr"),
        pytest.param(CLEAN.replace("  ", "\t").encode(), id="tabs"),
        pytest.param(CLEAN.rstrip().encode(), id="no final newline"),
        pytest.param(b"// caf\xe9\n" + CLEAN.encode(), id="latin-1 comment"),
        *(
            pytest.param(CLEAN.encode(name), id=name)
            for name in ("utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32")
        ),
    ],
)
def test_saved_forms_read_alike(tmp_path, data):
    (path := tmp_path / "modèle 1.mlir").write_bytes(data)
    module = pyopt.parse_file(path)
    assert str(module) == str(pyopt.parse(CLEAN))
    assert [op.location.line for op in module.walk()][-1] == 3 + data.startswith(b"// caf\xe9")


def test_text_may_keep_its_byte_order_mark_and_line_ends():
    assert str(pyopt.parse("\ufeff" + CLEAN.replace("\n", "\r\n"))) == str(pyopt.parse(CLEAN))


def test_an_empty_file_is_an_empty_module():
    assert str(pyopt.parse("")) == "module {\n}\n"


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (b"ML\xefR\x0d", "MLIR bytecode"),
        (b"BC\xc0\xde", "LLVM bitcode"),
        (b"\x1f\x8b\x08", "gzip"),
        (CLEAN.encode("utf-16")[:-1], "starts as UTF-16"),
        (b"module\xa0{}", "0xA0, which is not UTF-8"),
        (b"; ModuleID = 'a.c'\n", "LLVM IR"),
        (b"define i32 @main() {\n  ret i32 0\n}\n", "LLVM IR"),
    ],
)
def test_other_kinds_of_file_are_named(tmp_path, data, words):
    (path := tmp_path / "in.mlir").write_bytes(data)
    with pytest.raises(pyopt.Error, match=f"in.mlir:1:.*{words}"):
        pyopt.parse_file(path)


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("%0 =\xa0arith.constant 1 : i32", "no-break space"),
        ("cf.assert %c, “no”", 'write a plain "'),
        ("%0 = arith.constant \u22121 : i32", "write a plain -"),
        ("%0 = arith.constant\u200b 1 : i32", "invisible"),
        ("cf.assert %c, 'no'", "double quotes"),
        ('cf.assert %c, "no', "not closed"),
        ('cf.assert %c, "\ud800"', "surrogate"),
        ("\x1b[1mreturn", "colour codes"),
        ("```mlir", "Markdown"),
        ("%0 = quant.dcast %t : (tensor<4xf32>) -> tensor<4xf32>", "--mlir-print-op-generic"),
        ("%0 = arith.adddi %c, %c : i1", "did you mean 'arith.addi'?"),
        ("%0 = airth.addi %c, %c : i1", "did you mean 'arith'?"),
        ("%0 = addi %c, %c : i1", "write 'arith.addi'"),
        ("scf.if %c { call @f() : () -> () }", "write 'func.call'"),
        ("%0 = bufferization.to_memref %t : memref<4xf32>", "bufferization.to_buffer"),
        ("%0 = vector.splat %c : vector<4xi1>", "vector.broadcast"),
        ("%0 = tensor.expand_shape %t [[0, 1]] : tensor<4xf32> into tensor<2x2xf32>", "output_shape [2, %n]"),
        ("transform.structured.vectorize %op vector_sizes [2, [4]] : !transform.any_op", "scalable vectors"),
        ("%0 = llvm.mlir.undef : !llvm.ptr<f32>", "write '!llvm.ptr'"),
        ("%0 = memref.alloc() : memref<4xf32, offset: 0, strides: [1]>", "strided<"),
        ("%0 = ub.poison : vector<[4]xf32>", "scalable"),
    ],
    ids=ascii,
)
def test_the_cause_is_named(line, words):
    with pytest.raises(pyopt.Error) as caught:
        parse(f"func.func @f(%c: i1, %t: tensor<4xf32>) {{\n{line}\nreturn\n}}")
    assert words in str(caught.value)
    assert caught.value.location.line == 2


def test_a_hint_looks_back_from_the_start_of_a_line():
    with pytest.raises(pyopt.Error, match="now states both types"):
        parse("func.func @f(%t: tensor<4xf32>) {\n%0 = bufferization.to_buffer %t : memref<4xf32>\nreturn }")


@pytest.mark.parametrize(
    "text",
    [
        '"a.b"() : () -> ()',
        "module attributes {a.b = #a.b} {}",
        "func.func private @f(!a.b)",
        "{-# dialect_resources: {a: {}} #-}",
    ],
)
def test_what_is_unregistered_needs_the_flag(text):
    with pytest.raises(pyopt.Error, match="--allow-unregistered-dialect"):
        pyopt.parse(text)
    assert parse(text).name == "builtin.module"


@pytest.mark.parametrize(("dialect", "line"), [("misspelt", 1), ("ml_program", 2), ("builtin", 2)])
def test_a_resource_that_is_no_blob_is_blamed_on_a_dialect_that_nobody_knows(dialect, line):
    with pytest.raises(pyopt.Error, match="a hex string") as caught:
        parse(f'{{-# dialect_resources: {{{dialect}: {{\nentry: "text"}}}} #-}}')
    assert caught.value.location.line == line


def test_a_dialect_of_mlir_is_not_taken_for_a_typo():
    with pytest.raises(pyopt.Error, match="--load a plugin"):
        pyopt.parse('"nvgpu.warpgroup.mma"() : () -> ()')


def test_dialects_beyond_mlir_pass_through_if_unregistered_ones_may():
    text = """
    // CHECK: stablehlo.compare
    func.func @main(%t: tensor<2xf32>) -> tensor<2xi1> attributes {stablehlo.note = 1} {
      %0 = "stablehlo.compare"(%t, %t) {comparison_direction = #stablehlo<comparison_direction LT>}
        : (tensor<2xf32>, tensor<2xf32>) -> tensor<2xi1>
      return %0 : tensor<2xi1>
    }"""
    kept = pyopt.parse(text, allow_unregistered=True)
    assert '"stablehlo.compare"(%arg0, %arg0) {comparison_direction = #stablehlo<comparison_direction LT>}' in str(kept)
    with pytest.raises(pyopt.Error, match="leave out --allow-unregistered-dialect"):
        pyopt.PassManager.parse("stablehlo-legalize-to-linalg").run(kept)
    with pytest.raises(pyopt.Error, match="to run it, leave out --allow-unregistered-dialect"):
        pyopt.run(kept, [1, 2])
    with pytest.raises(pyopt.Error, match="to bufferize it, leave out --allow-unregistered-dialect"):
        pyopt.PassManager.parse("bufferize-pipeline").run(kept)
    mixed = text.replace("return %0", "%1 = stablehlo.not %0 : tensor<2xi1>  return %1")
    assert pyopt.run(pyopt.parse(text), [1, 2]).tolist() == [False, False]
    assert pyopt.run(pyopt.parse(mixed, allow_unregistered=True), [1, 2]).tolist() == [True, True]


@pytest.mark.parametrize(
    ("text", "words"),
    [("examples/mlp.mlir", "parse_file reads one"), ("func.func private @f(!mine.type)", "--load a plugin")],
)
def test_a_step_that_was_left_out_is_named(text, words):
    with pytest.raises(pyopt.Error, match=words):
        pyopt.parse(text)
