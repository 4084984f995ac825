"""The models of `kernels.py` in eager PyTorch, with the arguments that their MLIR takes."""

from torch.nn import functional


def mlp3(x, w1, b1, w2, b2, w3, b3):
    return functional.linear(functional.linear(functional.linear(x, w1, b1).relu(), w2, b2).relu(), w3, b3)


def bert_layer(x, *parameters):
    query, key, value, mix, first_norm, up, down, last_norm = zip(parameters[::2], parameters[1::2], strict=True)
    q, k, v = (functional.linear(x, *each).unflatten(-1, (12, 64)).transpose(1, 2) for each in (query, key, value))
    attended = functional.scaled_dot_product_attention(q, k, v).transpose(1, 2).flatten(2)
    x = functional.layer_norm(x + functional.linear(attended, *mix), [768], *first_norm, eps=1e-12)
    expanded = functional.gelu(functional.linear(x, *up))
    return functional.layer_norm(x + functional.linear(expanded, *down), [768], *last_norm, eps=1e-12)


def resnet_stage(x, *parameters):
    def layer(number, x, stride=1):
        filters, scale, shift = parameters[3 * number : 3 * number + 3]
        mean, variance = parameters[15 + 2 * number : 17 + 2 * number]
        convolved = functional.conv2d(x, filters, stride=stride, padding=filters.shape[-1] // 2)
        return functional.batch_norm(convolved, mean, variance, scale, shift)

    x = (layer(1, layer(0, x, stride=2).relu()) + layer(2, x, stride=2)).relu()
    return (layer(4, layer(3, x).relu()) + x).relu()


def elementwise_chain(x, y, scale, shift):
    def activate(z):
        return functional.gelu(functional.layer_norm(z, [1024], scale, shift))

    hidden = activate(x + y)
    return activate(hidden.softmax(-1) * x + hidden).softmax(-1)
