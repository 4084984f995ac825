"""Formats, and the parsers that are built from them."""

import pytest

from pyopt import ir
from pyopt.ir.builtin.dialect_attributes import ATTRIBUTE_SYNTAX
from pyopt.syntax import parse_type
from pyopt.syntax.formats.compiler import Format, format_of
from pyopt.syntax.parsing.builtin import dialects
from pyopt.syntax.parsing.lalr import tables

GRAMMAR = 'start: "a" "b"\n'


def op_class(format):
    return type("Demo", (ir.Op,), {"inputs": ir.Operands(), "more": ir.Operands(), "format": format})


def test_every_op_and_attribute_has_a_parser_with_no_conflict():
    formats = [format_of(op_class) for op_class in ir.all_op_classes() if op_class.format is not None]
    assert len(formats) > 400
    assert all(format.automaton.start and format.print for format in formats)
    assert all(dialects.attribute_automaton(mnemonic).start for mnemonic in ATTRIBUTE_SYNTAX)


@pytest.mark.parametrize(
    ("format", "words"),
    [
        ("$absent", "names nothing"),
        ("($inputs)?", "exactly one anchor"),
        ("($inputs^", "expected '\\)'"),
        ("$verify", "neither"),
    ],
)
def test_a_faulty_format_is_refused(format, words):
    with pytest.raises(ValueError, match=words):
        Format(op_class(format))


def test_an_ambiguous_format_is_refused():
    with pytest.raises(ValueError, match="is ambiguous"):
        _ = Format(op_class("$inputs $more")).automaton


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: data[:-9],
        lambda data: b"",
        lambda data: b"00000000\n",
        lambda data: b"[" * 100_000,
        lambda data: b"\xff" * len(data),
        lambda data: data.replace(b'"length":2', b'"length":3'),
        lambda data: data.replace(b'"states"', b'"stales"'),
    ],
)
def test_tables_are_cached_and_a_damaged_cache_is_rebuilt(tmp_path, monkeypatch, damage):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    rules = tables.load_table(GRAMMAR)["rules"]
    (path,) = tmp_path.glob("pyopt/*/*")
    path.write_bytes(damage(path.read_bytes()))
    table = tables.load_table(GRAMMAR)
    assert table["rules"] == rules
    assert table["states"]
    monkeypatch.delattr(tables, "resolve")
    assert tables.load_table(GRAMMAR) == table


def test_an_unusable_cache_folder_does_no_harm(tmp_path, monkeypatch):
    (file := tmp_path / "file").touch()
    monkeypatch.setenv("XDG_CACHE_HOME", str(file))
    assert tables.load_table(GRAMMAR)["rules"][0]["length"] == 2


def test_a_type_that_is_defined_again_is_read_by_its_new_definition(monkeypatch):
    monkeypatch.setitem(ATTRIBUTE_SYNTAX, "!cell.token", None)  # to have it removed afterwards
    for _ in range(2):

        class Token(ir.DialectType, mnemonic="!cell.token"):
            pass

        assert parse_type("!cell.token") is Token()
