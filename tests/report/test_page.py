import os
import re
import shutil
import subprocess

import pytest

import pyopt
from pyopt.cli import opt
from pyopt.cli.command import invoke
from pyopt.report.profile import profile
from tests.support import EXAMPLES

MARKUP = "</script><img src=x onerror=document.title='broken'>"


@pytest.fixture
def page(tmp_path):
    source, page = tmp_path / "in.mlir", tmp_path / "report.html"
    text = (EXAMPLES / "insert_conflict.mlir").read_text()
    source.write_text(text.replace("1 : index", f'{{note.text = "{MARKUP}"}} 1 : index'))
    flags = ["--one-shot-bufferize=bufferize-function-boundaries", "--cse", "--report", str(page)]
    assert invoke(opt.command, [str(source), *flags, "-o", os.devnull]) == 0
    return page


def test_a_conflict_links_its_definition_write_and_read(page):
    (row,) = re.findall(r"<tr><td>.*?</table>", page.read_text())
    assert re.findall(r'href="#L(\d+)"', row) == ["5", "3", "5", "6"]


def test_a_copy_starts_another_alias_set(page):
    sets = {name: number for number, name in re.findall(r'data-set="(\d+)"[^>]*>(%\w+)', page.read_text())}
    assert sets["%t"] != sets["%new"]


def test_the_page_needs_no_network_and_holds_no_markup_from_the_ir(page):
    text = page.read_text()
    assert not re.search(r"https?:|<img|<link", text)
    assert "&lt;/script&gt;&lt;img" in text


@pytest.mark.parametrize("place", ["<script>", "</html>"], ids=["opened while loading", "opened later"])
def test_a_browser_shows_the_ir_after_a_pass_as_text(page, tmp_path, place):
    browser = shutil.which("chromium") or pytest.skip("chromium is not installed")
    opening = '<script>for (const each of document.querySelectorAll("details")) each.open = true</script>'
    page.write_text(page.read_text().replace(place, opening + place))
    quiet = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-component-update --disable-sync"
    as_root = ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
    flags = [
        *quiet.split(),
        *as_root,
        f"--user-data-dir={tmp_path / 'profile'}",
        "--virtual-time-budget=5000",
        "--dump-dom",
    ]
    shown = subprocess.run([browser, *flags, page.as_uri()], capture_output=True, text=True, timeout=120).stdout
    assert re.search(r"<pre>[^<]*&lt;img[^<]*memref\.copy", shown)
    assert "<img" not in shown


def test_live_bytes_follow_allocations_and_frees():
    module = pyopt.parse("""func.func @main(%n: index) {
      %a = memref.alloc() : memref<4xf32>
      %b = memref.alloc() : memref<8xf32>
      %view = memref.cast %a : memref<4xf32> to memref<?xf32>
      memref.dealloc %view : memref<?xf32>
      %c = memref.alloc(%n) : memref<?xf32>
      return
    }""")
    assert (profile(module).live_bytes, profile(module).unsized) == ([16, 48, 32, 32], 1)


def test_a_buffer_leads_to_the_op_that_computes_in_it():
    module = pyopt.parse("""func.func @main(%x: memref<4xf32>, %zero: f32) {
      %a = memref.alloc() : memref<4xf32>
      linalg.fill ins(%zero : f32) outs(%a : memref<4xf32>)
      linalg.exp ins(%x : memref<4xf32>) outs(%a : memref<4xf32>)
      linalg.log ins(%a : memref<4xf32>) outs(%a : memref<4xf32>)
      return
    }""")
    (lifetime,) = profile(module).lifetimes
    assert (lifetime.name, lifetime.location.line) == ("linalg.exp", 4)
