"""The attributes and types of the `gpu` dialect."""

from __future__ import annotations

from typing import Any

from pyopt import ir
from pyopt.ir import kinds

_SPACES = "global workgroup private"
_MAPPING_IDS = "x y z " + " ".join(f"linear_dim_{number}" for number in range(10))
_PROCESSORS = ("block_x", "block_y", "block_z", "thread_x", "thread_y", "thread_z", "sequential")

ADDRESS_SPACE = kinds.Enum("#gpu.address_space", _SPACES)
GLOBAL_SPACE, WORKGROUP_SPACE, PRIVATE_SPACE = ADDRESS_SPACE.cases.values()

DIMENSION = kinds.Enum("#gpu.dim", "x y z", bare=True)
SHUFFLE_MODE = kinds.Enum("#gpu.shuffle_mode", "xor up down idx", bare=True)

# What runs each dimension of an `scf.forall`.
BLOCK_MAPPING = kinds.Enum("#gpu.block", _MAPPING_IDS)
THREAD_MAPPING = kinds.Enum("#gpu.thread", _MAPPING_IDS)
# These are read and printed, but no pass maps by them.
kinds.Enum("#gpu.warpgroup", _MAPPING_IDS)
kinds.Enum("#gpu.warp", _MAPPING_IDS)
kinds.Enum("#gpu.lane", _MAPPING_IDS)
kinds.Enum("#gpu.memory_space", _SPACES)


class AsyncTokenType(ir.DialectType, mnemonic="!gpu.async.token"):
    """Stands for the completion of an asynchronous op."""


ASYNC_TOKEN = AsyncTokenType()


class MappingMask(ir.DialectAttribute, mnemonic="#gpu.mask"):
    """One bit for each processor that takes part in an `scf.forall`."""

    mask: int
    rule = '"<" INTEGER ">"'

    @classmethod
    def _canonical(cls, *fields: Any) -> tuple[Any, ...]:
        if not 0 <= fields[0] < 1 << 64:
            raise ir.Error(f"the mask {fields[0]} does not fit in 64 bits")
        return fields

    def print(self, spell: ir.Spell) -> str:
        return f"<{self.mask}>"


class LoopDimMap(ir.DialectAttribute, mnemonic="#gpu.loop_dim_map"):
    """Gives a dimension of an `scf.parallel` to `processor`.

    `map` takes the processor's id to the iteration, and `bound` takes the trip count to the number of processors.
    """

    processor: str
    map: ir.AffineMap = ir.AffineMap.identity(1)
    bound: ir.AffineMap = ir.AffineMap.identity(1)
    rule = """"<" list{loop_dim_entry} ">"
        loop_dim_entry: word{"processor"} "=" WORD | word{"map"} "=" affine_map | word{"bound"} "=" affine_map
    """

    @classmethod
    def _canonical(cls, *fields: Any) -> tuple[Any, ...]:
        if fields[0] not in _PROCESSORS:
            raise ir.Error(f"the processor '{fields[0]}' is not one of {', '.join(_PROCESSORS)}")
        return fields

    @classmethod
    def parse(cls, *children: Any) -> ir.Attribute:
        if sorted(key for key, _ in children[0]) != ["bound", "map", "processor"]:
            raise ir.Error(f"{cls.mnemonic} needs 'processor', 'map' and 'bound', once each")
        entries = dict(children[0])
        return cls(entries["processor"], entries["map"], entries["bound"])

    def print(self, spell: ir.Spell) -> str:
        map, bound = (str(map).removeprefix("affine_map<").removesuffix(">") for map in (self.map, self.bound))
        return f"<processor = {self.processor}, map = {map}, bound = {bound}>"


class SelectObject(ir.DialectAttribute, mnemonic="#gpu.select_object"):
    """Which of a module's compiled objects to embed: by number, by target, or else the first."""

    target: ir.Attribute | None = None
    rule = '["<" ATTRIBUTE ">"]'

    def print(self, spell: ir.Spell) -> str:
        return "" if self.target is None else f"<{spell(self.target)}>"
