"""Bound weights, donated arguments, kept memory, profiles and saved functions."""

import os
import resource
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from random import Random

import numpy as np
import pytest

import pyopt
from pyopt.backends.specialization import specialize
from pyopt.checking.programs import random_network
from pyopt.dialects import memref
from pyopt.runtime import safetensors
from pyopt.runtime.calling import entry_function, random_arguments
from tests.support import count, parse

BLOCK = """
!X = tensor<1x16x10x10xf32>
!Y = tensor<1x48x8x8xf32>
!Z = tensor<1x48x4x4xf32>
!C = tensor<48xf32>
#all = affine_map<(n, c, h, w) -> (n, c, h, w)>
#channel = affine_map<(n, c, h, w) -> (c)>
func.func @main(%x: !X, %w: tensor<48x16x3x3xf32> {pyopt.name = "conv"}, %scale: !C {pyopt.name = "scale"}, %d: tensor<48x3x3xf32>) -> !Z {
  %zero = arith.constant 0.0 : f32
  %empty = tensor.empty() : !Y
  %zeros = linalg.fill ins(%zero : f32) outs(%empty : !Y) -> !Y
  %0 = linalg.conv_2d_nchw_fchw ins(%x, %w : !X, tensor<48x16x3x3xf32>) outs(%zeros : !Y) -> !Y
  %1 = linalg.generic {indexing_maps = [#all, #channel, #all], iterator_types = ["parallel", "parallel", "parallel", "parallel"]}
      ins(%0, %scale : !Y, !C) outs(%empty : !Y) {
  ^bb0(%a: f32, %s: f32, %o: f32):
    %centered = arith.subf %a, %s : f32
    %root = math.exp %s : f32
    %normal = arith.divf %centered, %root : f32
    linalg.yield %normal : f32
  } -> !Y
  %2 = linalg.max ins(%1, %zeros : !Y, !Y) outs(%empty : !Y) -> !Y
  %3 = tensor.pad %2 low[0, 0, 1, 0] high[0, 0, 0, 1] {
  ^bb0(%i: index, %j: index, %k: index, %l: index):
    tensor.yield %zero : f32
  } : !Y to tensor<1x48x9x9xf32>
  %init = arith.constant dense<0.5> : !Z
  %4 = linalg.depthwise_conv_2d_nchw_chw {strides = dense<2> : vector<2xi64>} ins(%3, %d : tensor<1x48x9x9xf32>, tensor<48x3x3xf32>) outs(%init : !Z) -> !Z
  return %4 : !Z
}"""
CACHE = """
func.func @main(%cache: tensor<?x4xf32>, %row: tensor<1x4xf32>, %at: index) -> (tensor<1x4xf32>, tensor<?x4xf32>) {
  %new = tensor.insert_slice %row into %cache[%at, 0] [1, 4] [1, 1] : tensor<1x4xf32> into tensor<?x4xf32>
  %old = tensor.extract_slice %cache[%at, 0] [1, 4] [1, 1] : tensor<?x4xf32> to tensor<1x4xf32>
  return %old, %new : tensor<1x4xf32>, tensor<?x4xf32>
}"""
TEMPORARY = """
func.func @main(%x: tensor<?xf32>) -> tensor<f32> {
  %squares = arith.mulf %x, %x : tensor<?xf32>
  %both = tensor.concat dim(0) %squares, %x : (tensor<?xf32>, tensor<?xf32>) -> tensor<?xf32>
  %zero = arith.constant dense<0.0> : tensor<f32>
  %sum = linalg.reduce { arith.addf } ins(%both : tensor<?xf32>) outs(%zero : tensor<f32>) dimensions = [0]
  return %sum : tensor<f32>
}"""


def arguments_for(module):
    function = entry_function(module)
    return random_arguments(function, function.signature)


def bound_block():
    x, *weights = arguments_for(module := parse(BLOCK))
    return pyopt.compile(module, constants=dict(enumerate(weights, 1))), x, weights, pyopt.run(module, x, *weights)


def test_weights_are_bound_as_they_were():
    function, x, weights, expected = bound_block()
    for each in weights:
        each[...] = 0
    assert str(function.signature) == "(tensor<1x16x10x10xf32>) -> tensor<1x48x4x4xf32>"
    np.testing.assert_allclose(function(x), expected, atol=1e-5)


def test_what_depends_only_on_weights_leaves_the_function():
    _, *weights = arguments_for(module := parse(BLOCK))
    request = specialize(module, None, None, dict(enumerate(weights, 1)), [], tunes=True)
    assert [count(request.function, name) for name in ("math.exp", "arith.divf", "linalg.pack")] == [0, 0, 0]
    assert count(request.function, "linalg.transpose") == 1  # that of the result: all between have cancelled


@pytest.mark.parametrize("target", ["avx2", "avx512"])
def test_each_step_for_constant_weights_is_right(target):
    module = parse(
        BLOCK.replace('pyopt.name = "', 'pyopt.constant, pyopt.name = "').replace(
            "3x3xf32>) -> !Z {", "3x3xf32> {pyopt.constant}) -> !Z {"
        )
    )
    pyopt.check(
        module,
        f"linalg-fold-batch-norms,linalg-pack-factors{{target={target}}},bufferize-pipeline{{split-at-peak=false}}",
        trials=1,
    )
    pyopt.check(module, "linalg-lower-packed-contractions{assume-disjoint}", trials=1)
    assert not [op for op in module.walk() if "reduction" in getattr(op, "iterator_types", ())]
    assert "maximumf" in str(module).partition("scf.parallel")[2].partition("scf.reduce")[0]  # an epilogue


def attention(heads, length, depth):
    x = f"tensor<{heads}x{length}x{depth}xf32>"
    return f"""
    func.func @main(%q: {x}, %k: {x}, %v: {x}) -> {x} {{
      %out = tensor.empty() : {x}
      %0 = tm_tensor.attention ins(%q, %k, %v : {x}, {x}, {x}) outs(%out : {x}) -> {x}
      return %0 : {x}
    }}"""


@pytest.mark.parametrize("length", [300, 307])
def test_the_scores_of_attention_never_exist(length):
    module = parse(attention(2, length, 40))
    arguments = [each * 50 for each in arguments_for(module)]
    np.testing.assert_allclose(pyopt.compile(module)(*arguments), pyopt.run(module, *arguments), atol=1e-5)
    pyopt.PassManager.parse(
        "tm-tensor-to-loops,linalg-pack-factors,bufferize-pipeline,linalg-tile-attention{assume-disjoint}"
    ).run(module)
    assert max(op.result.type.size for op in module.walk() if isinstance(op, memref.AllocLike)) < length * length


def test_random_networks_with_bound_weights():
    for seed in 277, *range(int(os.environ.get("PYOPT_SEEDS", 4))):  # the first leaves dead work on a weight
        if not (arguments := arguments_for(module := parse(random_network(Random(seed).randrange, 6)))):
            continue
        first, *rest = arguments
        given, expected = (
            pyopt.compile(module, constants=dict(enumerate(rest, 1)))(first),
            pyopt.run(module, first, *rest),
        )
        for got, want in zip(*(each if isinstance(each, tuple) else [each] for each in (given, expected)), strict=True):
            np.testing.assert_allclose(got, want, rtol=1e-3, atol=1e-3)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"constants": {4: 0}}, "none at the position 4"),
        ({"constants": {2: np.ones(3)}}, r"argument 2 .* has the shape \[3\]"),
        ({"constants": {2: np.ones(48)}, "donate": [2]}, "bound or donated twice"),
    ],
)
def test_bad_positions(options, words):
    with pytest.raises(pyopt.Error, match=words):
        pyopt.compile(parse(BLOCK), **options)


def test_a_donated_argument_is_updated_in_place_and_returned():
    function = pyopt.compile(parse(CACHE), donate=[0], constants={1: np.ones((1, 4))})
    for cache in np.zeros((6, 4), "f4"), np.zeros((6, 8), "f4")[:, ::2]:
        old, new = function(cache, 2)
        assert new is cache
        assert (old.sum(), cache.sum(1).tolist()) == (0, [0, 0, 4, 0, 0, 0])
    with pytest.raises(pyopt.Error, match="must be a writable array of float32"):
        function(np.zeros((6, 4)), 2)
    with pytest.raises(pyopt.Error, match="out of bounds"):
        function(cache, 6)


def test_a_steady_call_touches_no_new_pages():
    function, x = pyopt.compile(parse(TEMPORARY), threads=1), np.ones(10_000_000, "f4")
    function(x)
    before = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
    assert function(x[:8_000_000]) == 16_000_000
    assert resource.getrusage(resource.RUSAGE_SELF).ru_minflt - before < 100  # of 16,000


def test_callers_at_once_have_memory_of_their_own():
    function = pyopt.compile(parse(TEMPORARY), threads=1)
    with ThreadPoolExecutor(4) as pool:
        sums = list(pool.map(lambda n: function(np.full(100_000, n % 4, "f4")), range(64)))
    assert sums == [100_000 * (n * n + n) for n in range(4)] * 16


def test_a_profile_names_ops_and_lines():
    function, x, _, _ = bound_block()
    profile = function.profile(x)
    heaviest = max(profile.entries, key=lambda entry: entry.flops)
    assert BLOCK.split("\n")[heaviest.location.line - 1].startswith("  %0 = linalg.conv_2d")
    assert heaviest.name.startswith("linalg.conv_2d")
    assert heaviest.flops >= 2 * 48 * 64 * 144
    assert "of peak" in str(profile)


def test_a_saved_function_runs_in_another_process(tmp_path):
    function, x, _, _ = bound_block()
    function.save(tmp_path / "block")
    np.save(tmp_path / "x.npy", x)
    code = "import sys, numpy, pyopt; print(pyopt.load('block')(numpy.load('x.npy')).sum(), 'pyopt.interpreter' in sys.modules)"
    assert (
        subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True)
        == f"{function(x).sum()!s} False\n"
    )


def test_a_saved_function_keeps_its_checks_and_donations(tmp_path):
    pyopt.compile(parse(CACHE), donate=[0]).save(path := tmp_path / "cache")
    function, cache = pyopt.load(path), np.zeros((6, 4), "f4")
    assert function(cache, np.ones((1, 4)), 1)[1] is cache
    with pytest.raises(
        pyopt.Error, match=r":3:\d+: .*out of bounds: indices 7 to 7 in dimension 0 of the shape \[6, 4\]"
    ):
        function(cache, np.ones((1, 4)), 7)


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (lambda data: data[:-70], "damaged"),
        (lambda data: data[:-99] + bytes([data[-99] ^ 1]) + data[-98:], "damaged"),
        (lambda data: data.replace(b"format 1", b"format 7"), "in format 7"),
        (lambda data: b"", "not a function that pyopt has saved"),
    ],
)
def test_a_bad_file_is_refused(tmp_path, damage, words):
    pyopt.compile(parse(CACHE)).save(path := tmp_path / "cache")
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(pyopt.Error, match=words):
        pyopt.load(path)


def test_a_file_for_another_cpu_is_refused(tmp_path, monkeypatch):
    from pyopt.backends.native import storage

    host = storage.host_processor()
    with monkeypatch.context() as patch:
        patch.setattr(storage, "host_processor", lambda: host._replace(cpu="future", features=f"{host.features},+wide"))
        pyopt.compile(parse(CACHE)).save(tmp_path / "cache")
    with pytest.raises(pyopt.Error, match=r"for the CPU future .* lacks wide"):
        pyopt.load(tmp_path / "cache")


def test_the_command_takes_weights_by_name_and_profiles(tmp_path):
    x, w, scale, d = arguments_for(module := parse(BLOCK))
    named = {"conv": w, "scale": scale, "unused": x}
    stored = {name: safetensors.Tensor("F32", each.shape, each.tobytes()) for name, each in named.items()}
    (tmp_path / "w.safetensors").write_bytes(safetensors.write(stored))
    (tmp_path / "block.mlir").write_text(BLOCK)
    np.save(tmp_path / "x.npy", x)
    np.save(tmp_path / "d.npy", d)
    flags = "block.mlir --inputs w.safetensors --input x.npy --input d.npy --profile --report page.html -o out.npz"
    done = subprocess.run(
        [Path(sys.executable).with_name("pyopt-run"), *flags.split()],
        cwd=tmp_path,
        capture_output=True,
        text=True,
        check=True,
    )
    assert "block.mlir:12:" in done.stderr
    assert "<h2>Time</h2>" in (tmp_path / "page.html").read_text()
    np.testing.assert_allclose(np.load(tmp_path / "out.npz")["result0"], pyopt.run(module, x, w, scale, d), atol=1e-5)


@pytest.mark.parametrize(("rows", "depth"), [(1, 512), (2, 510), (1, 511)])
def test_a_few_rows_stream_large_weights(rows, depth):
    a, b, c = f"tensor<{rows}x{depth}xf32>", f"tensor<{depth}x100xf32>", f"tensor<{rows}x100xf32>"
    module = parse(f"""
    func.func @main(%a: {a}, %b: {b}, %c: {c}) -> {c} {{
      %0 = linalg.matmul ins(%a, %b : {a}, {b}) outs(%c : {c}) -> {c}
      return %0 : {c}
    }}""")
    x, weights, bias = arguments_for(module)
    np.testing.assert_allclose(pyopt.compile(module, constants={1: weights})(x, bias), x @ weights + bias, atol=1e-4)
