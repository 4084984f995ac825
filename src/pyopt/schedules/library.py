"""Named sequences from other files."""

from __future__ import annotations

from pathlib import Path
from weakref import WeakKeyDictionary

from pyopt.dialects import transform
from pyopt.ir import Op
from pyopt.manager import Pass, option
from pyopt.syntax import parse_file

_LIBRARIES = WeakKeyDictionary[Op, dict[str, transform.NamedSequence]]()
"""By payload. They stay out of its IR, and last as long as it does."""


class TransformPreloadLibrary(Pass, name="transform-preload-library"):
    """Read named sequences, which give `transform-interpreter` its entry point or the bodies of declarations."""

    transform_library_paths: tuple[str, ...] = option(default=(), help="Files, or folders of .mlir files.")

    def run(self, op: Op) -> None:
        library = _LIBRARIES.setdefault(op, {})
        for path in map(Path, self.transform_library_paths):
            for file in sorted(path.glob("*.mlir")) if path.is_dir() else [path]:
                for sequence in parse_file(file).walk(transform.NamedSequence):
                    if sequence.is_external or sequence.visibility == "private":
                        continue
                    if (first := library.setdefault(sequence.sym_name, sequence)) is not sequence:
                        error = sequence.error(f"defines @{sequence.sym_name} again")
                        raise error.note("it is first defined here", first.location)


def library_of(payload: Op) -> dict[str, transform.NamedSequence]:
    return _LIBRARIES.get(payload, {})
