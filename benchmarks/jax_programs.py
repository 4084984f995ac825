"""Functions as a user of JAX writes them. Each entry of `PROGRAMS` gives a function and its inputs."""

import jax
import jax.numpy as jnp
import numpy as np

WIDTH, HEADS, TOKENS = 256, 4, 128
_GENERATOR = np.random.default_rng(0)


def _normal(*shape):
    return jnp.asarray(_GENERATOR.normal(size=shape), "float32")


def _layer(*shape):
    return _normal(*shape) / np.prod(shape[:-1]).item() ** 0.5, _normal(shape[-1]) / 10


def _dense(layer, x):
    return x @ layer[0] + layer[1]


def _block(layers, x):
    heads = _dense(layers["qkv"], jax.nn.standardize(x)).reshape(*x.shape[:2], 3, HEADS, -1)
    query, key, value = jnp.unstack(heads, axis=2)
    scores = jnp.einsum("bqhd,bkhd->bhqk", query, key) / query.shape[-1] ** 0.5
    weights = jax.nn.softmax(jnp.where(jnp.tri(TOKENS, dtype=bool), scores, -1e9))
    x += _dense(layers["mix"], jnp.einsum("bhqk,bkhd->bqhd", weights, value).reshape(x.shape))
    return x + _dense(layers["down"], jax.nn.gelu(_dense(layers["up"], jax.nn.standardize(x))))


def transformer_block():
    shapes = {"qkv": (WIDTH, 3 * WIDTH), "mix": (WIDTH, WIDTH), "up": (WIDTH, 4 * WIDTH), "down": (4 * WIDTH, WIDTH)}
    return _block, ({name: _layer(*shape) for name, shape in shapes.items()}, _normal(4, TOKENS, WIDTH))


def transformer_gradient():
    block, inputs = transformer_block()
    return jax.grad(lambda layers, x: jnp.square(block(layers, x)).mean()), inputs


def conv_net():
    def classify(convolutions, head, x):
        for filters, bias in convolutions:
            x = jax.lax.conv_general_dilated(x, filters, (1, 1), "SAME", dimension_numbers=("NHWC", "HWIO", "NHWC"))
            x = jax.lax.reduce_window(jax.nn.relu(x + bias), -jnp.inf, jax.lax.max, (1, 2, 2, 1), (1, 2, 2, 1), "VALID")
        return _dense(head, x.mean((1, 2)))

    convolutions = [_layer(3, 3, *channels) for channels in ((3, 32), (32, 64), (64, 128))]
    return classify, (convolutions, _layer(128, 10), _normal(8, 64, 64, 3))


def scanned_rnn():
    def run(from_input, from_state, xs):
        def step(state, x):
            state = jnp.tanh(_dense(from_input, x) + _dense(from_state, state))
            return state, state

        return jax.lax.scan(step, jnp.zeros((xs.shape[1], WIDTH)), xs)[1]

    return run, (_layer(128, WIDTH), _layer(WIDTH, WIDTH), _normal(TOKENS, 16, 128))


PROGRAMS = transformer_block, transformer_gradient, conv_net, scanned_rnn
