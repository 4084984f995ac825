"""Generates text with distilgpt2 through `compile_torch`, and checks that transformers gives the same tokens.

    python examples/generate_text.py

It downloads the model, and needs: pip install ".[torch]" transformers
"""

import sys

import torch
import transformers

from pyopt.frontends import compile_torch

MODEL = "distilbert/distilgpt2"
PROMPT = "The best thing about a compiler is"
NEW_TOKENS = 32


class Step(torch.nn.Module):
    """Takes a token and each layer's keys and values so far. Gives the likeliest next token, and the longer cache."""

    def __init__(self, model):
        super().__init__()
        self.model = model

    def forward(self, token, past):
        cache = transformers.DynamicCache(past)
        logits = self.model(token, cache=cache).logits
        return logits.argmax(-1), [(layer.keys, layer.values) for layer in cache.layers]


def blank_cache(config, length):
    shape = 1, config.n_head, length, config.n_embd // config.n_head
    return [(torch.zeros(shape), torch.zeros(shape)) for _ in range(config.n_layer)]


def generate(model, prompt, count):
    """One compiled function serves every step, since the length of the cache is dynamic."""
    config = model.config
    growing = {2: torch.export.Dim("length", max=config.n_positions - 1)}
    examples = prompt[:, :1], blank_cache(config, 2)
    step = compile_torch(Step(model), examples, [None, [(growing, growing)] * config.n_layer])

    tokens, cache = list(prompt.split(1, dim=1)), blank_cache(config, 0)
    for token in tokens[:-1]:
        _, cache = step(token, cache)
    for _ in range(count):
        token, cache = step(tokens[-1], cache)
        tokens.append(token)
    return torch.cat(tokens, dim=1)


def main():
    model = transformers.AutoModelForCausalLM.from_pretrained(MODEL)
    tokenizer = transformers.AutoTokenizer.from_pretrained(MODEL)
    inputs = tokenizer(PROMPT, return_tensors="pt")
    (ours,) = generate(model, inputs.input_ids, NEW_TOKENS)
    (theirs,) = model.generate(
        **inputs, max_new_tokens=NEW_TOKENS, do_sample=False, pad_token_id=tokenizer.eos_token_id
    )
    print(tokenizer.decode(ours))
    if not torch.equal(ours, theirs):
        sys.exit(f"error: transformers generates other tokens:\n{tokenizer.decode(theirs)}")
    print(f"All {NEW_TOKENS} tokens are those of transformers.")


if __name__ == "__main__":
    main()
