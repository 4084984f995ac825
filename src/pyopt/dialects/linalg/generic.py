"""`linalg.generic`: a structured op that states its loops, its indexing maps and its payload."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from functools import cache
from typing import Any, cast

from pyopt import ir
from pyopt.dialects.linalg.directives import INS, OUTS, InsOuts, Unprinted
from pyopt.dialects.linalg.loop_nest import IteratorType
from pyopt.dialects.linalg.structured import AFFINE_MAPS, Structured
from pyopt.ir import ArrayAttr, Attribute, DictionaryAttr, OptionalProperty, Property, StringAttr, Value, kinds
from pyopt.ir.schema.fields import SEGMENT_SIZES
from pyopt.syntax import Directive, Draft, Printer
from pyopt.syntax.formats.draft import add_attributes

_ITERATOR_TYPE = kinds.Enum("#linalg.iterator_type", "parallel reduction")
_ITERATOR_TYPES = kinds.ArrayOf(cast("kinds.Kind[IteratorType]", _ITERATOR_TYPE))


class _Traits(Directive):
    """The dictionary that opens the op, in which the iterator types are strings."""

    rule = "ATTRIBUTE next_token"

    def parse(self, draft: Draft, *children: Any) -> None:
        traits, position = children
        if not isinstance(traits, DictionaryAttr) or not isinstance(traits.entries.get("iterator_types"), ArrayAttr):
            raise draft.error("must open with a dictionary that holds the array 'iterator_types'")
        try:
            draft.attributes.update(_read_traits(traits))
        except ir.Error as fault:
            raise draft.error(fault.message, position) from None

    def print(self, printer: Printer, op: Generic) -> str:
        return printer.spell(_written_traits(*op.properties.items()))


@cache
def _read_traits(traits: DictionaryAttr) -> Mapping[str, Attribute]:
    cases = []
    for word in cast(ArrayAttr, traits.entries["iterator_types"]).elements:
        if not isinstance(word, StringAttr) or word.value not in _ITERATOR_TYPE.cases:
            raise ir.Error(f'needs each iterator type to be "parallel" or "reduction", not {word}')
        cases.append(_ITERATOR_TYPE.cases[word.value])
    return {**traits.entries, "iterator_types": ArrayAttr(tuple(cases))}


@cache
def _written_traits(*properties: tuple[str, Attribute]) -> DictionaryAttr:
    entries = {key: value for key, value in properties if key != SEGMENT_SIZES}
    words = map(StringAttr, _ITERATOR_TYPES.decode(cast(ArrayAttr, entries["iterator_types"])))
    return DictionaryAttr.of({**entries, "iterator_types": ArrayAttr(tuple(words))})


class _OtherAttributes(Directive):
    rule = '"attrs" "=" DICTIONARY'
    optional = True

    def parse(self, draft: Draft, *children: DictionaryAttr) -> None:
        add_attributes(draft, children[0])

    def print(self, printer: Printer, op: Generic) -> str:
        # With nothing in between, the region would be read as a second dictionary.
        return printer.dictionary(op.attributes, " attrs =  ") or ("" if op.operands else " attrs =  {}")


class Generic(Structured, name="linalg.generic"):
    indexing_maps = Property(AFFINE_MAPS)
    iterator_types = Property(_ITERATOR_TYPES)
    doc = OptionalProperty(kinds.String())
    library_call = OptionalProperty(kinds.String())

    _traits = _Traits()
    _preamble = Unprinted()
    _operands = InsOuts(f"{INS} [{OUTS}]")
    _others = _OtherAttributes()
    format = "$_traits `` $_preamble `` $_operands `` $_others $body arrow-type($result_tensors)"

    def __init__(
        self,
        inputs: Iterable[Value],
        outputs: Iterable[Value],
        indexing_maps: Iterable[ir.AffineMap],
        iterator_types: Iterable[str],
        body: ir.Region | ir.Block | None = None,
        **named: Any,
    ) -> None:
        """With no `body`, the payload has its arguments and awaits its ops."""
        super().__init__(inputs, outputs, body, indexing_maps=indexing_maps, iterator_types=iterator_types, **named)
        if body is None:
            self._add_arguments()
