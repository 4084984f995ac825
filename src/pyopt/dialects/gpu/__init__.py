"""The `gpu` dialect: kernels, and the host code that launches them, for any vendor's device."""

from pyopt.dialects.gpu.asynchronous import AsyncOp, Wait
from pyopt.dialects.gpu.attributes import (
    ADDRESS_SPACE,
    ASYNC_TOKEN,
    BLOCK_MAPPING,
    GLOBAL_SPACE,
    PRIVATE_SPACE,
    THREAD_MAPPING,
    WORKGROUP_SPACE,
    AsyncTokenType,
    LoopDimMap,
    MappingMask,
    SelectObject,
)
from pyopt.dialects.gpu.attributions import AttributingOp
from pyopt.dialects.gpu.device import (
    Barrier,
    BlockDim,
    BlockId,
    DynamicSharedMemory,
    GlobalId,
    GridDim,
    IndexOp,
    LaneId,
    Printf,
    Shuffle,
    ThreadId,
)
from pyopt.dialects.gpu.functions import Func, Module, Return
from pyopt.dialects.gpu.launches import CONTAINER_MODULE, Launch, LaunchFunc, LaunchLike, Terminator
from pyopt.dialects.gpu.memory import Alloc, Dealloc, HostRegister, HostUnregister, Memcpy, Memset

__all__ = [
    "ADDRESS_SPACE", "ASYNC_TOKEN", "BLOCK_MAPPING", "CONTAINER_MODULE", "GLOBAL_SPACE", "PRIVATE_SPACE",
    "THREAD_MAPPING", "WORKGROUP_SPACE", "Alloc", "AsyncOp", "AsyncTokenType", "AttributingOp", "Barrier", "BlockDim",
    "BlockId", "Dealloc", "DynamicSharedMemory", "Func", "GlobalId", "GridDim", "HostRegister", "HostUnregister",
    "IndexOp", "LaneId", "Launch", "LaunchFunc", "LaunchLike", "LoopDimMap", "MappingMask", "Memcpy", "Memset",
    "Module", "Printf", "Return", "SelectObject", "Shuffle", "Terminator", "ThreadId", "Wait",
]  # fmt: skip
