"""JAX programs give what XLA gives: in the interpreter, after the first lowering, and as native code."""

import numpy as np
import pytest

import pyopt
from pyopt.frontends import compile_jax, from_jax
from tests.support import framework

jax = framework("jax")
jnp, lax = jax.numpy, jax.lax
special, linalg = framework("jax.scipy.special"), framework("jax.scipy.linalg")
_RNG = np.random.default_rng(0)


def floats(*shape, dtype="f4"):
    return _RNG.normal(size=shape).astype(dtype)


def complexes(*shape):
    return floats(*shape) + 1j * floats(*shape)


def integers(dtype, *shape):
    limits = np.iinfo(dtype)
    edges = np.array([0, 1, 2, 7, limits.max, limits.min, limits.bits, -1 if limits.min else 3], dtype)
    return _RNG.choice(edges, shape)


def positive_definite(a):
    return a @ a.conj().swapaxes(-1, -2) + 4 * np.eye(a.shape[-1], dtype=a.dtype)


def convolve(x, w, **options):
    return lax.conv_general_dilated(
        x, w, (2, 1), [(1, 2), (-1, 1)], dimension_numbers=("NHWC", "HWIO", "NCHW"), **options
    )


def integer_ops(a, b):
    rules = lax.div, lax.rem, lax.shift_left, lax.shift_right_arithmetic, lax.shift_right_logical, lax.max, lax.mul
    return [rule(a, b) for rule in rules], lax.clz(a), lax.population_count(a), a < b, a.astype("f4"), jnp.sign(a), ~a


def rnn(w, xs):
    return lax.scan(lambda h, x: (jnp.tanh(h @ w + x), h), xs[0], xs)[1].sum()


def max_pool(x):
    return (lax.reduce_window(x, -jnp.inf, lax.max, (1, 3, 2), (1, 2, 2), "SAME") ** 2).sum()


EDGES = np.array([0, -0.0, 0.3, -0.7, 1, -1, 2.5, -3.5, 40, 3e9, -3e9, np.inf, -np.inf, np.nan], "f4")
PROGRAMS = {
    "signed": (integer_ops, integers("i1", 64), integers("i1", 64)),
    "unsigned": (integer_ops, integers("u4", 64), integers("u4", 64)),
    "conversions": (lambda x: [x.astype(each) for each in ("i1", "u1", "i4", "u4", "f2", bool, jnp.bfloat16)], EDGES),
    "rounding": (lambda x: (lax.round(x), jnp.rint(x), jnp.sign(x), x % 3, lax.reduce_precision(x, 5, 2), jnp.nextafter(x + 0.1, 1.0)), EDGES),
    "bits": (lambda x: (y := lax.bitcast_convert_type(x, "u1"), lax.bitcast_convert_type(y.reshape(-1, 2), "f2").view("i2")), floats(3, 2)),
    "special": (lambda x: [each(x) for each in (special.gammaln, special.digamma, special.erfinv, special.i1e, special.erfc, jnp.arcsinh, jnp.cbrt)], EDGES[2:9]),
    "zeta": (lambda x: (special.zeta(x + 1, x), special.polygamma(2, x)), abs(floats(8)) + 0.2),
    "complex": (lambda z: [each(z) for each in (jnp.arcsin, jnp.arccos, jnp.arctan, jnp.arccosh, jnp.arcsinh, jnp.arctanh, jnp.sinh, jnp.cosh, jnp.abs, jnp.sign)], complexes(16)),
    "moves": (lambda x: (jnp.pad(x, 2, "reflect").T[::-2, 1:], lax.pad(x, 7.0, [(-1, 2, 1), (1, -2, 0)]), jnp.tile(x, (2, 1)), x[:0]), floats(4, 5)),
    "slices": (lambda x, i: (lax.dynamic_slice(x, (i, -i), (2, 3)), lax.dynamic_update_slice(x, x[:2, :2] * 2, (i, 1))), floats(4, 5), np.int32(9)),
    "gathers": (lambda x, i: (x[i], x[:, i[0]], jnp.take_along_axis(x, i[:, :2] % 5, 1), x.at[i, i].get(mode="clip")), floats(4, 5), _RNG.integers(-2, 7, (4, 3), "i4")),
    "scatters": (lambda x, i: (x.at[i].add(x[:3]), x.at[i, i].max(2.0), x.at[:, i].multiply(3.0), jax.vmap(lambda r, j: r.at[j].set(0))(x[:3], i)), floats(4, 5), np.array([1, 1, 9], "i4")),
    "reductions": (lambda x: (x.argmax(0), x.prod(1), (x > 0).any(1), x.astype(jnp.bfloat16).sum(), jax.nn.logsumexp(x, 0)), floats(6, 5)),
    "scans": (lambda x: (x.cumsum(1), lax.cummax(x, 0, reverse=True), lax.cumlogsumexp(x, 1), lax.associative_scan(jnp.add, x)), floats(6, 5)),
    "sorts": (lambda x: (jnp.sort(x, 0), jnp.argsort(jnp.round(x), 1), lax.top_k(jnp.round(x), 3), jnp.median(x)), floats(6, 13)),
    "pooling": (jax.grad(max_pool), floats(2, 7, 6)),
    "products": (lambda a, b: (jnp.einsum("abc,dac->bad", a, b), lax.dot(a[0].astype("i1"), b[:, 0].T.astype("i1"), preferred_element_type="i4"), (a[0] > 0) @ (b[:, 0].T > 0)), floats(2, 3, 4) * 9, floats(5, 2, 4) * 9),
    "convolutions": (lambda x, w: (convolve(x, w, lhs_dilation=(1, 2), rhs_dilation=(2, 1)), convolve(x, w[:, :, :2], feature_group_count=2)), floats(2, 7, 6, 4), floats(3, 2, 4, 6)),
    "gradients": (jax.grad(lambda x, w: (convolve(x, w, feature_group_count=2) ** 2).sum(), (0, 1)), floats(2, 7, 6, 4), floats(3, 2, 2, 6)),
    "fourier": (lambda z: (jnp.fft.fft2(z), jnp.fft.ifft(z, axis=0), jnp.fft.rfft2(z.real), jnp.fft.irfft2(z, (12, 9))), complexes(12, 67)),
    "cholesky": (lambda a: (jnp.linalg.cholesky(a), linalg.cholesky(a[0]), jnp.linalg.cholesky(-a)), positive_definite(complexes(2, 4, 4))),
    "solves": (lambda a, b: [lax.linalg.triangular_solve(a, b, left_side=side, lower=lower, transpose_a=t, conjugate_a=t, unit_diagonal=not side) for side, lower, t in np.ndindex(2, 2, 2) for side, lower, t in [map(bool, (side, lower, t))]], positive_definite(complexes(3, 3)), complexes(3, 3)),
    "branches": (lambda x, i: (lax.switch(i, [jnp.sin, jnp.cos, jnp.exp], x), lax.cond(x[0] > 0, jnp.sum, jnp.prod, x)), floats(4), np.int32(1)),
    "loops": (lambda x, n: (lax.while_loop(lambda y: y.sum() < 99, lambda y: y * 2, x * x), lax.fori_loop(1, n, lambda i, y: y.at[i].add(y[i - 1]), x)), floats(5), np.int32(4)),
    "rnn": (jax.grad(rnn), floats(32, 32) / 6, floats(5, 3, 32)),
    "random": (lambda seed: (jax.random.normal(key := jax.random.key(seed), (9,)), jax.random.permutation(key, 7), jax.random.bits(jax.random.key(seed, impl="rbg"), (2, 5))), np.int32(3)),
    "composite": (lambda x: lax.optimization_barrier(lax.composite(jnp.square, "my.square")(x)), floats(3)),
}  # fmt: skip


def assert_close(given, expected):
    for got, want in zip(jax.tree.leaves(given), jax.tree.leaves(expected), strict=True):
        got, want = np.asarray(got), np.asarray(want)
        assert (got.shape, got.dtype) == (want.shape, want.dtype)
        if want.dtype.kind in "biu":
            np.testing.assert_array_equal(got, want)
        else:
            tolerance = 2e-2 if want.itemsize == 2 else 2e-4
            np.testing.assert_allclose(got.astype(complex), want.astype(complex), rtol=tolerance, atol=tolerance)


@pytest.mark.parametrize("name", PROGRAMS)
def test_programs(name):
    function, *inputs = PROGRAMS[name]
    expected = jax.jit(function)(*inputs)
    module, weights = from_jax(function, *inputs)
    assert str(pyopt.parse(str(module))) == str(module)
    assert_close(pyopt.run(module, *weights.values(), *inputs), expected)
    assert_close(compile_jax(function, *inputs)(*inputs), expected)
    pyopt.PassManager.parse("bufferize-pipeline").run(module)
    assert_close(pyopt.run(module, *weights.values(), *inputs, check_leaks=True), expected)


@pytest.mark.parametrize("name", PROGRAMS)
def test_jax_reads_what_pyopt_prints_and_pyopt_its_generic_form(name):
    function, *inputs = PROGRAMS[name]
    module, _ = from_jax(function, *inputs)
    with framework("jax.interpreters.mlir").make_ir_context():
        generic = framework("jaxlib.mlir.ir").Module.parse(str(module)).operation.get_asm(print_generic_op_form=True)
    assert str(pyopt.parse(generic)) == str(module)


def test_dynamic_sizes():
    def function(x, w):
        y = jnp.concatenate([x, x[::2]]) @ w
        return jax.nn.softmax(y.reshape(-1, 2), 0), jnp.sort(y, 0), y[jnp.arange(x.shape[0]) // 2], jnp.pad(x, (0, x.shape[0])), x.cumsum(1)  # fmt: skip

    w = floats(3, 4)
    shapes = jax.ShapeDtypeStruct(jax.export.symbolic_shape("n, 3"), "f4"), w
    compiled, (module, _) = compile_jax(function, *shapes), from_jax(function, *shapes)
    for x in floats(1, 3), floats(6, 3):
        assert_close(compiled(x, w), function(x, w))
        assert_close(pyopt.run(module, x, w), function(x, w))
    with pytest.raises(pyopt.Error, match="dimension variable 'n'"):
        compiled(floats(0, 3), w)


def test_pytrees_keys_and_closures():
    table = jnp.asarray(floats(40, 40))

    def function(parameters, key):
        return {"y": parameters["x"] @ table + parameters["b"][0], "key": jax.random.fold_in(key, 1), "none": None}

    inputs = {"x": floats(2, 40), "b": [1.5]}, jax.random.key(0)
    module, weights = from_jax(function, *inputs)
    assert [each.shape for each in weights.values()] == [(40, 40)]
    assert 'pyopt.name = "arg0.b.0"' in str(module)
    compiled = compile_jax(function, *inputs)
    given, expected = compiled(*inputs), function(*inputs)
    assert given.keys() == expected.keys()
    assert given["key"] == expected["key"]
    assert_close(given["y"], expected["y"])
    with pytest.raises(pyopt.Error, match="compiled for inputs like"):
        compiled({"x": floats(2, 40)}, inputs[1])
    with pytest.raises(pyopt.Error, match="cannot be traced"):
        jax.grad(lambda x: compiled({**inputs[0], "x": x}, inputs[1])["y"].sum())(inputs[0]["x"])


def test_what_is_refused_is_named_at_its_line_of_python():
    with pytest.raises(pyopt.Error, match=r"test_jax.py:\d+.*calls 'lapack_sgetrf_ffi'"):
        compile_jax(lambda a: jnp.linalg.inv(a), floats(3, 3))
    with pytest.raises(pyopt.Error, match=r"test_jax.py:\d+.*calls 'lapack_sgeqrf_ffi'"):
        compile_jax(jnp.linalg.qr, floats(3, 3))  # a function with no line of the user's


def test_a_callback_is_refused():
    with pytest.raises(pyopt.Error, match=r"cannot export.*callbacks"):
        compile_jax(lambda x: jax.pure_callback(np.sin, x, x), floats(3))
