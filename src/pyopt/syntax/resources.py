"""The `{-# #-}` section at the end of a file, and the long hex strings that hold weights."""

from __future__ import annotations

import binascii
import io
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple, TypeAlias

from pyopt import ir, lazy
from pyopt.ir.registry import load_dialect
from pyopt.syntax import tokens
from pyopt.syntax.parsing.lalr.automaton import ACTIONS, action, terminal
from pyopt.syntax.parsing.lexemes import Name, read_string
from pyopt.syntax.parsing.reader import Reader

_CHUNK = 1 << 20
_DIALECTS, _EXTERNAL = "dialect_resources", "external_resources"


class Blob(NamedTuple):
    alignment: int
    data: bytes


_Value: TypeAlias = Blob | str | bool
_Groups: TypeAlias = dict[str, dict[str, _Value]]


def unhex(text: str, start: int, end: int) -> bytes:
    """The bytes for `text[start:end]`, which may be too long to copy."""
    data = io.BytesIO()
    try:
        for at in range(start, end, _CHUNK):
            data.write(binascii.unhexlify(text[at : min(at + _CHUNK, end)]))
    except ValueError:
        raise ir.Error('expected a string of "0x" and pairs of hex digits') from None
    return data.getvalue()


def hex_chunks(data: bytes) -> Iterator[str]:
    return (data[at : at + _CHUNK].hex().upper() for at in range(0, len(data), _CHUNK))


@terminal("RESOURCE_STRING", "a string", tokens.STRING)
def _read_resource_string(reader: Reader) -> Blob | str:
    text, start = reader.source.text, reader.offset + len('"0x')
    if not text.startswith('"0x', reader.offset) or (end := text.find('"', start)) < 0:
        return read_string(reader)
    header = min(start + 8, end)
    try:
        alignment, data = int.from_bytes(unhex(text, start, header), "little"), unhex(text, header, end)
    except ir.Error as error:
        raise reader.error(error.message) from None
    if header < start + 8 or alignment & (alignment - 1):
        raise reader.error("a resource must start with four bytes of alignment, a power of two")
    reader.seek(end + 1)
    return Blob(alignment, data)


ACTIONS.update(true_value=lambda reader: True, false_value=lambda reader: False)


@action
def _metadata_section(reader: Reader, section: str, groups: list[tuple[Name, list[tuple[Name, _Value]]]]) -> None:
    if section not in (_DIALECTS, _EXTERNAL):
        raise reader.error(f"expected '{_DIALECTS}' or '{_EXTERNAL}', not a section '{section}'", reader.consumed)
    for owner, entries in groups:
        if section == _DIALECTS and owner.text != "builtin" and not reader.allow_unregistered:
            advice = "--allow-unregistered-dialect keeps them as they are"
            raise reader.error(f"pyopt does not know the resources of '{owner.text}'; {advice}", owner.offset)
        for key, value in entries:
            if section == _DIALECTS and not isinstance(value, Blob):
                raise _not_a_blob(reader, owner, key)
            if section == _DIALECTS and owner.text == "builtin" and isinstance(value, Blob):
                resource = reader.resources.setdefault(key.text, ir.Resource(key.text))
                resource.alignment, resource.data = value
            else:
                kept = reader.source.foreign_resources.setdefault(section, {})
                kept.setdefault(owner.text, {})[key.text] = value


def _not_a_blob(reader: Reader, owner: Name, key: Name) -> ir.Error:
    with lazy.importing():
        from pyopt.syntax.parsing.hints import OTHER_MLIR_DIALECTS

    if load_dialect(owner.text) or owner.text in OTHER_MLIR_DIALECTS:
        return reader.error(f"the resource '{key.text}' must be a hex string", key.offset)
    advice = f"and '{key.text}' is not a hex string; other data belongs in '{_EXTERNAL}'"
    return reader.error(f"'{owner.text}' is not a known dialect, {advice}", owner.offset)


def resource_section(module: ir.Op, used: Mapping[str, ir.Resource]) -> Iterator[str]:
    foreign = module.location.source.foreign_resources if isinstance(module.location, ir.Position) else {}
    blobs: dict[str, _Value] = {key: Blob(r.alignment, r.data) for key, r in used.items() if r.data is not None}
    sections = {_DIALECTS: {"builtin": blobs, **foreign.get(_DIALECTS, {})}, _EXTERNAL: foreign.get(_EXTERNAL, {})}
    filled = {name: kept for name, groups in sections.items() if (kept := {k: v for k, v in groups.items() if v})}
    if filled:
        yield "\n{-#\n"
        yield from _entries(filled.items(), "  ")
        yield "\n#-}\n"


def _entries(entries: Iterable[tuple[str, object]], indent: str) -> Iterator[str]:
    for number, (key, value) in enumerate(entries):
        yield (",\n" if number else "") + f"{indent}{tokens.word_or_string(key)}: "
        if isinstance(value, dict):
            yield "{\n"
            yield from _entries(value.items(), indent + "  ")
            yield f"\n{indent}}}"
        elif isinstance(value, Blob):
            yield f'"0x{value.alignment.to_bytes(4, "little").hex().upper()}'
            yield from hex_chunks(value.data)
            yield '"'
        else:
            yield tokens.quote(value) if isinstance(value, str) else str(value).lower()
