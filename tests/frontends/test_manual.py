"""The page and the example that need the frameworks. `tests/docs` skips them if those are absent."""

import runpy
import subprocess
import sys

import pytest

from tests.docs.pages import FRAMEWORKS
from tests.support import EXAMPLES, ROOT, framework


def test_the_page_runs():
    for name in FRAMEWORKS:
        framework(name)
    command = [sys.executable, "-m", "tests.docs.pages", "docs/front-ends.md"]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")  # PyTorch's, on itself
def test_the_example_generates_what_transformers_does():
    torch, transformers, _ = map(framework, ("torch", "transformers", "torch_mlir"))
    torch.manual_seed(0)
    config = transformers.GPT2Config(vocab_size=99, n_embd=32, n_layer=2, n_head=2, initializer_range=1.0, bos_token_id=None, eos_token_id=None)  # fmt: skip
    model, prompt = transformers.GPT2LMHeadModel(config).eval(), torch.tensor([[5, 7, 11]])
    expected = model.generate(prompt, max_new_tokens=12, do_sample=False)
    assert len(expected.unique()) > 6  # a model that repeats itself would hide a wrong cache
    generate = runpy.run_path(str(EXAMPLES / "generate_text.py"))["generate"]
    assert generate(model, prompt, 12).tolist() == expected.tolist()
