"""The manual's examples run, and its links lead somewhere."""

import re
import subprocess
import sys
from itertools import pairwise
from pathlib import Path

import pytest

from tests.docs.pages import SKIPPED, failures, read_tokens
from tests.support import EXAMPLES, ROOT

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", EXAMPLES / "README.md", *sorted(ROOT.glob("docs/*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.relative_to(ROOT).as_posix())


@each_page
def test_examples(page):
    """In a process of their own, since they register ops, passes and patterns."""
    done = subprocess.run([sys.executable, "-m", "tests.docs.pages", page], cwd=ROOT, capture_output=True, text=True)
    if done.returncode == SKIPPED:
        pytest.skip(done.stderr)
    assert done.returncode == 0, done.stderr


@each_page
def test_links(page):
    spans = [span for token in read_tokens(page) for span in token.children or ()]
    links = {span.attrs.get("href") or span.attrs.get("src") for span in spans} - {None}
    assert {link for link in links if "://" not in link and not leads_somewhere(page, link)} == set()


def leads_somewhere(page, link):
    name, _, anchor = link.partition("#")
    target = page.parent / name if name else page
    return target.exists() and (not anchor or anchor in anchors(target))


def anchors(page):
    headings = [text.content for token, text in pairwise(read_tokens(page)) if token.type == "heading_open"]
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("```python\nprint(1)\n```\n```text\n2\n```", "printed:\n1"),
        ("```python\ndef test_it():\n    1 / 0\n```", "ZeroDivisionError"),
        ("```sh\npyopt absent.mlir | pyopt\n```", "status 1"),
        ("```console\n$ pyopt --version\npyopt ...\nmore\n```", "printed:\npyopt"),
        ("```mlir\n%x = arith.addi\n```", "unexpected error"),
        ("```mlir\n// RUN: pyopt %s | FileCheck %s\n// CHECK: func\n```", "FileCheck"),
        ("    pyopt --version", "needs fences"),
    ],
)
def test_a_wrong_example_is_caught(tmp_path, text, words):
    page = Path(tmp_path, "page.md")
    page.write_text(text)
    (failure,) = failures(page)
    assert words in failure


def test_one_page_leads_to_all_limits():
    linked = set(re.findall(r"\(([\w-]+\.md)#limits\)", (ROOT / "docs/limits.md").read_text("utf-8")))
    assert linked == {page.name for page in ROOT.glob("docs/*.md") if "limits" in anchors(page)} - {"limits.md"}


def listed_under():
    """The pages that each section of the index lists in its table."""
    sections = re.split(r"^## (.*)$", (ROOT / "docs/README.md").read_text("utf-8"), flags=re.MULTILINE)[1:]
    return {
        title: re.findall(r"\(([\w-]+\.md)\)", text) for title, text in zip(sections[::2], sections[1::2], strict=True)
    }


def test_the_index_gives_each_page_one_kind():
    kinds = listed_under()
    assert list(kinds) == ["Tutorials", "How-to guides", "Explanations", "Reference"]
    listed = [name for names in kinds.values() for name in names]
    assert sorted([*listed, "README.md"]) == sorted(page.name for page in ROOT.glob("docs/*.md"))


def test_the_architecture_names_every_package_and_module():
    text = (ROOT / "docs/architecture.md").read_text("utf-8")
    names = [path.name for path in (ROOT / "src/pyopt").iterdir() if path.is_dir() or path.suffix == ".py"]
    assert [name for name in names if not name.startswith("_") and f"`{name}`" not in text] == []
