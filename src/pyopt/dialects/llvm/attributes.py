"""The dialect's attributes, and the kinds of its properties. In Python, a case or a flag is LLVM's word for it."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

from pyopt import ir
from pyopt.dialects import arith
from pyopt.ir import kinds
from pyopt.ir.builtin.base import Spell


class _Keyword(kinds.Kind[str]):
    """The attribute `#llvm.name<word>`, which custom syntax writes as the word alone."""

    def __init__(self, mnemonic: str, cases: str) -> None:
        self._enum = kinds.Enum(mnemonic, cases)
        self.description, self.rule = self._enum.description, f"!{kinds.one_of(cases.split())}"

    def accepts(self, attribute: ir.Attribute) -> bool:
        return self._enum.accepts(attribute)

    def encode(self, value: str) -> ir.Attribute:
        return self._enum.encode(value)

    def decode(self, attribute: ir.Attribute) -> str:
        return self._enum.decode(attribute)

    def print(self, attribute: ir.Attribute, spell: Spell) -> str:
        return self.decode(attribute)


class _Numbered(kinds.IntegerEnum):
    """MLIR puts an underscore before the words that C++ reserves. A case with no word is written as nothing."""

    def __init__(self, cases: str | Mapping[str, int], quoted: bool = False) -> None:
        super().__init__(cases)
        self._quotes = '"' * quoted
        self._spelled = {
            f"_{word}" if word in ("and", "or", "xor", "true", "false") else word: word for word in self.cases
        }
        self._spellings = {word: spelled for spelled, word in self._spelled.items()}
        self.rule = "STRING" if quoted else f"!{kinds.one_of(self._spelled)}"

    def parse(self, *children: Any) -> ir.Attribute:
        if children[0] not in self._spelled:
            raise ir.Error(f"'{children[0]}' is not one of {', '.join(self._spelled)}")
        return self.encode(self._spelled[children[0]])

    def print(self, attribute: ir.Attribute, spell: Spell) -> str:
        return self._quotes + self._spellings[self.decode(attribute)] + self._quotes


class _Bits(kinds.Kind[frozenset[str]]):
    """Flags that are the bits of an `i32`. A flag may include a later one, which then goes unsaid."""

    def __init__(self, bits: Mapping[str, int], opening: str, separator: str, closing: str) -> None:
        self._bits, self._punctuation = bits, (opening, separator, closing)
        self.description = f"an i32 with the bits of {', '.join(bits)}"
        word = kinds.one_of(["none", *bits])
        words = f'({word}) ("{separator.strip()}" ({word}))*'
        self.rule = f'!"{opening}" {words} "{closing}"' if opening else f"!{words}"

    def accepts(self, attribute: ir.Attribute) -> bool:
        return isinstance(attribute, ir.IntegerAttr) and self.encode(self.decode(attribute)) is attribute

    def encode(self, value: Iterable[str]) -> ir.Attribute:
        number = 0
        for word in value:
            if word not in self._bits:
                raise ir.Error(f"'{word}' is not one of {', '.join(self._bits)}")
            number |= self._bits[word]
        return ir.IntegerAttr(number, ir.I32)

    def decode(self, attribute: ir.IntegerAttr) -> frozenset[str]:
        return frozenset(self._words(attribute.value))

    def parse(self, *children: Any) -> ir.Attribute:
        return self.encode(word for word in children if word in self._bits)

    def print(self, attribute: ir.IntegerAttr, spell: Spell) -> str:
        opening, separator, closing = self._punctuation
        return opening + separator.join(self._words(attribute.value)) + closing

    def _words(self, number: int) -> list[str]:
        words = []
        for word, bits in self._bits.items():
            if number & bits == bits:
                words.append(word)
                number &= ~bits
        return words


_PLACES = ("other", "argMem", "inaccessibleMem", "errnoMem", "targetMem0", "targetMem1")


class MemoryEffects(ir.DialectAttribute, mnemonic="#llvm.memory_effects"):
    """What a function may do to each kind of memory: `none`, `read`, `write` or `readwrite`."""

    other: str = "none"
    arguments: str = "none"
    inaccessible: str = "none"
    errno: str = "none"
    target0: str = "none"
    target1: str = "none"
    rule = """
        "<" list{llvm_effect} ">"
        llvm_effect: WORD "=" llvm_access
        !llvm_access: "none" | "read" | "write" | "readwrite"
    """.strip()

    @classmethod
    def parse(cls, *children: Any) -> ir.Attribute:
        if sorted(place for place, _ in children[0]) != sorted(_PLACES):
            raise ir.Error(f"{cls.mnemonic} needs each of {', '.join(_PLACES)} once")
        return cls(*map(dict(children[0]).__getitem__, _PLACES))

    def print(self, spell: Spell) -> str:
        pairs = zip(_PLACES, self._fields, strict=True)
        return f"<{', '.join(f'{place} = {getattr(self, field)}' for place, field in pairs)}>"


LINKAGE = _Keyword(
    "#llvm.linkage",
    "external available_externally linkonce linkonce_odr weak weak_odr appending internal private extern_weak common",
)
CALLING_CONVENTION = _Keyword(
    "#llvm.cconv",
    "ccc fastcc coldcc preserve_mostcc preserve_allcc tailcc x86_64_sysvcc win64cc ptx_kernelcc ptx_devicecc "
    "amdgpu_kernelcc",
)
TAIL_CALL = _Keyword("#llvm.tailcallkind", "none notail musttail tail")
VISIBILITY = _Numbered({"": 0, "hidden": 1, "protected": 2})
UNNAMED_ADDRESS = _Numbered({"": 0, "local_unnamed_addr": 1, "unnamed_addr": 2})
MEMORY_EFFECTS = kinds.Attr("a #llvm.memory_effects attribute", MemoryEffects)

FAST_MATH = kinds.Flags("#llvm.fastmath", "nnan ninf nsz arcp contract afn reassoc", everything="fast")
OVERFLOW = _Bits({"nsw": 1, "nuw": 2}, "<", ", ", ">")
NO_WRAP = _Bits({"inbounds": 3, "nusw": 2, "nuw": 4}, "", "|", "")
INTEGER_PREDICATE = _Numbered(" ".join(arith.INTEGER_PREDICATE.cases), quoted=True)
FLOAT_PREDICATE = _Numbered(" ".join(arith.FLOAT_PREDICATE.cases), quoted=True)
ROUNDING = _Numbered({"towardzero": 0, "tonearest": 1, "upward": 2, "downward": 3, "tonearestaway": 4, "dynamic": 7})
EXCEPTIONS = _Numbered("ignore maytrap strict")

ORDERING = _Numbered(
    {"not_atomic": 0, "unordered": 1, "monotonic": 2, "acquire": 4, "release": 5, "acq_rel": 6, "seq_cst": 7}
)
ATOMIC_OPERATION = _Numbered(
    "xchg add sub and nand or xor max min umax umin fadd fsub fmax fmin uinc_wrap udec_wrap usub_cond usub_sat "
    "fmaximum fminimum"
)
ALIGNMENT = kinds.Integer(ir.I64, "that is a power of two", lambda n: 0 <= n <= 1 << 32 and n & (n - 1) == 0)
"""Zero stands for the type's own alignment."""
ANY_TYPE = kinds.Attr("a type", ir.Type, rule="TYPE")
