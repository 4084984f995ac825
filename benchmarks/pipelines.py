"""Whole processes that compile the large models."""

from benchmarks.peers import BEST_BUFFERIZATION, MLIR_OPT, ONE_SHOT
from benchmarks.programs import NETWORKS, read_model
from benchmarks.racing import race

# By pyopt's flag, the command that does the same job. mlir-opt has no pipeline that makes fast CPU code.
MLIR_COMMANDS = {
    ONE_SHOT: [*MLIR_OPT, ONE_SHOT],
    "--bufferize-pipeline": [*MLIR_OPT, *BEST_BUFFERIZATION],
    "--cpu-pipeline": None,
}


def races():
    for flag, mlir_command in MLIR_COMMANDS.items():
        for name in NETWORKS:
            cells = race(read_model(name), [flag], {"mlir-opt": mlir_command})
            yield {"Flag": f"`{flag.partition('=')[0]}`", "Model": f"`{name}`", **cells}
