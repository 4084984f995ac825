"""PyTorch modules, compiled directly and under `torch.compile`, give what PyTorch gives."""

import numpy as np
import pytest

import pyopt
from pyopt.frontends import compile_torch, from_torch
from tests.support import count, framework

torch = framework("torch")
framework("torch_mlir")
nn, functional = torch.nn, torch.nn.functional
pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")  # PyTorch's, on itself


class Function(nn.Module):
    def __init__(self, function, **members):
        super().__init__()
        self.function = function
        for name, member in members.items():
            setattr(self, name, member)

    def forward(self, *inputs):
        return self.function(self, *inputs)


def network():
    torch.manual_seed(0)
    layers = nn.Conv2d(3, 16, 3, padding=1), nn.BatchNorm2d(16), nn.ReLU(), nn.Conv2d(16, 16, 5, 2, 2, groups=16)
    model = nn.Sequential(*layers, nn.MaxPool2d(2), nn.Flatten(), nn.LayerNorm(64), nn.Linear(64, 11))
    model(torch.randn(4, 3, 8, 8))  # the batch norm learns its statistics
    return model.eval()


def test_weights_are_named_arguments():
    model, x = network(), torch.randn(2, 3, 8, 8)
    module, weights = from_torch(model, (x,))
    assert np.shares_memory(weights["0.weight"], model[0].weight.detach().numpy())
    assert 'pyopt.name = "1.running_mean"' in str(module)
    np.testing.assert_allclose(pyopt.run(module, *weights.values(), x.numpy()), model(x).detach(), atol=1e-4)


def test_dynamic_sizes():
    model = network()
    compiled = compile_torch(model, (torch.randn(2, 3, 8, 8),), [{0: torch.export.Dim("batch", max=9)}])
    for x in torch.randn(1, 3, 8, 8), torch.randn(7, 3, 8, 8):
        torch.testing.assert_close(compiled(x), model(x), atol=1e-4, rtol=1e-4)
    with pytest.raises(pyopt.Error, match="dynamic size of 10"):
        compiled(torch.randn(10, 3, 8, 8))


def attend(self, x):
    """As GPT-2 has it: with a view that is possible only for the strides that PyTorch's own kernel gives."""
    heads = self.linear(x).view(*x.shape[:2], 2, 8).transpose(1, 2)
    mixed = functional.scaled_dot_product_attention(heads, heads, heads, is_causal=True)
    return mixed.transpose(1, 2).reshape(x.shape).view(-1, 16).relu().view(x.shape)


BATCH_AND_LENGTH = (({0: torch.export.Dim("batch"), 1: torch.export.Dim("length")},),)


@pytest.mark.parametrize(
    "function",
    [
        attend,
        lambda _, x: x.transpose(0, 1).reshape(-1, 4).view(1, x.shape[0], 1, -1),
        lambda _, x: x.view(x.shape[1], x.shape[0], 2, 8).sum(0),
    ],
)
def test_two_dynamic_sizes(function):
    model = Function(function, linear=nn.Linear(16, 16))
    compiled = compile_torch(model, (torch.randn(3, 7, 16),), BATCH_AND_LENGTH)
    for x in torch.randn(2, 5, 16), torch.randn(4, 1, 16), torch.randn(1, 600, 16):
        torch.testing.assert_close(compiled(x), model(x), atol=1e-4, rtol=1e-4)


def test_a_write_through_a_view_reaches_its_base():
    def double(_, x):
        (y := x + 1).view(-1).mul_(2)
        return y

    compiled, x = compile_torch(Function(double), (torch.randn(3, 7, 16),), BATCH_AND_LENGTH), torch.randn(2, 5, 16)
    torch.testing.assert_close(compiled(x), 2 * x + 2)


def test_attention_of_dynamic_length_is_tiled_along_its_keys():
    model = Function(attend, linear=nn.Linear(16, 16))
    module, _ = from_torch(model, (torch.randn(3, 7, 16),), BATCH_AND_LENGTH)
    pyopt.PassManager.parse("canonicalize,fold-rearrangements,linalg-online-softmax").run(module)
    assert count(module, "scf.for") == 1


@pytest.mark.filterwarnings("ignore:.*degrees of freedom")
def test_the_variance_of_too_few_elements_is_not_finite():
    model = Function(lambda _, x: (x.var((0, 2)), x.var(1, correction=2, keepdim=True), x.std()))
    compiled = compile_torch(model, (torch.randn(3, 7, 16),), BATCH_AND_LENGTH)
    for x in torch.randn(2, 5, 16), torch.randn(0, 4, 16), torch.randn(2, 1, 16):
        torch.testing.assert_close(compiled(x), model(x), equal_nan=True)


def test_indexing_by_a_mask_is_refused():
    with pytest.raises(pyopt.Error, match="indexing by a mask"):
        from_torch(Function(lambda _, x: x[:, x[0] > 0]), (torch.randn(3, 7),))


def test_pytrees_constants_and_bf16():
    model = Function(
        lambda _, pair, flag: {"sum": (pair["a"] + pair["b"]).cumsum(0), "sorted": pair["a"].sort(), "flag": flag}
    )
    pair = {"a": torch.randn(3, 4).bfloat16(), "b": torch.randn(4).bfloat16()}
    compiled = compile_torch(model, (pair, True))
    torch.testing.assert_close(compiled(dict(reversed(pair.items())), True), model(pair, True), atol=0.05, rtol=0.05)
    with pytest.raises(pyopt.Error, match=r"compiled for .* = True, but is given False"):
        compiled(pair, False)
    with pytest.raises(pyopt.Error, match="not like those"):
        compiled(pair)


def test_updates_of_buffers_and_inputs_are_kept():
    model = Function(lambda self, x: self.total.add_(x.mul_(2)) * self.scale, total=nn.Buffer(torch.zeros(3)), scale=nn.Buffer(torch.ones(3) * 5))  # fmt: skip
    compiled, x = compile_torch(model, (torch.ones(3),)), torch.ones(3)
    assert [compiled(x)[0] for _ in range(2)] == [10, 30]
    assert (x[0], model.total[0]) == (4, 6)


def test_a_donated_tensor_is_updated_in_place():
    model = Function(lambda _, cache, at, row: cache.index_copy(0, at, row))
    cache, at, row = torch.zeros(8, 4), torch.tensor([3]), torch.ones(1, 4)
    result = compile_torch(model, (cache, at, row), donate=[0])(cache, at, row)
    assert result.data_ptr() == cache.data_ptr()
    assert cache.sum(1).tolist() == [0, 0, 0, 4, 0, 0, 0, 0]


def test_errors_name_the_line_of_python():
    compiled = compile_torch(
        Function(lambda self, ids: self.table[ids], table=nn.Buffer(torch.randn(4, 2))), (torch.tensor([1]),)
    )
    with pytest.raises(pyopt.Error, match=r"test_torch.py:\d+"):
        compiled(torch.tensor([9]))


def test_a_gradient_is_never_dropped():
    compiled = compile_torch(nn.Tanh(), (torch.randn(3),))
    with pytest.raises(pyopt.Error, match="needs a gradient"):
        compiled(torch.randn(3, requires_grad=True))


def test_torch_compile_gives_results_and_gradients_for_changing_sizes():
    torch.compiler.reset()
    model = nn.Sequential(nn.Linear(6, 8), nn.LayerNorm(8), nn.GELU(), nn.Linear(8, 2))
    compiled = torch.compile(model, backend="pyopt", options={"threads": 1})
    for x in torch.randn(3, 6), torch.randn(5, 6), torch.randn(4, 6):
        outcomes = [(loss := each(x).square().sum(), torch.autograd.grad(loss, list(model.parameters()))) for each in (compiled, model)]  # fmt: skip
        torch.testing.assert_close(*outcomes, atol=1e-4, rtol=1e-4)


def test_torch_compile_takes_two_dynamic_sizes():
    torch.compiler.reset()
    model = nn.Linear(6, 8)
    compiled = torch.compile(model, backend="pyopt", dynamic=True)
    for x in torch.randn(3, 4, 6), torch.randn(5, 2, 6):
        outcomes = [(y := each(x), torch.autograd.grad(y.square().sum(), model.weight)) for each in (compiled, model)]
        torch.testing.assert_close(*outcomes, atol=1e-4, rtol=1e-4)


def test_torch_compile_says_why_it_cannot():
    torch.compiler.reset()
    with pytest.raises(Exception, match=r"torch-mlir cannot lower this graph(?s:.*)(svd|linalg)"):
        torch.compile(lambda x: torch.linalg.svdvals(x), backend="pyopt")(torch.randn(3, 3))
