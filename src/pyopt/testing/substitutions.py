"""lit's substitutions: the built-in ones such as `%s`, and those that `DEFINE:` makes."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Mapping
from pathlib import Path

from pyopt.testing.directives import CheckDirective

_LIBRARY_SUFFIX = {"darwin": ".dylib", "win32": ".dll"}.get(sys.platform, ".so")
_LIBRARIES = ("mlir_runner_utils", "mlir_c_runner_utils", "mlir_float16_utils")
_NAME = r"%\{[_a-zA-Z][-_:\w]*\}"
_LINE = re.compile(r"%%|%\(line *([-+] *\d+)?\)")


def built_in_substitutions(test: Path, scratch: Path) -> dict[str, str]:
    """For commands that run from the test's own folder, so that diagnostics name it alike on every machine."""
    paths = {"s": test.name, "S": ".", "p": ".", "t": str(scratch / "t"), "T": str(scratch)}
    return {
        **{f"%{name}": path for name, path in paths.items()},
        **{f"%/{name}": Path(path).as_posix() for name, path in paths.items()},
        "%%": "%",
        "%basename_t": test.name,
        "%{pathsep}": os.pathsep,
        "%{fs-sep}": os.sep,
        "%shlibext": _LIBRARY_SUFFIX,
        # `pyopt-run` has these built in, and knows them by name.
        **{f"%{host}{name}": f"lib{name}{_LIBRARY_SUFFIX}" for host in ("", "native_") for name in _LIBRARIES},
    }


def substitute(word: str, substitutions: Mapping[str, str]) -> str:
    """Works on one argument, so that a path may hold spaces. Raises `ValueError` for an unknown name."""

    def replace(match: re.Match[str]) -> str:
        if match[0] not in substitutions:
            known = [name for name in substitutions if not name.startswith(("%/", "%native_"))]
            raise ValueError(f"'{match[0]}' is not one of the substitutions {', '.join(known)}, and has no DEFINE")
        return substitutions[match[0]]

    # Any text may follow `%t`, to name several files.
    return re.sub(r"%(?:%|/?t|/?[sSpT](?![a-zA-Z])|\{[^}]*\}?|[a-zA-Z]\w*)", replace, word)


class Definitions:
    """What the DEFINE and REDEFINE lines have defined so far."""

    def __init__(self) -> None:
        self._values: dict[str, str] = {}

    def add(self, directive: CheckDirective) -> None:
        if not (match := re.fullmatch(rf"({_NAME})\s*=\s*(.*)", _with_line_numbers(directive))):
            raise directive.refusal("expected '%{name} = text'")
        name, value = match.groups()
        if directive.keyword == "DEFINE" and name in self._values:
            raise directive.refusal(f"'{name}' is already defined; use REDEFINE")
        if directive.keyword == "REDEFINE" and name not in self._values:
            raise directive.refusal(f"'{name}' is not defined; use DEFINE")
        self._values[name] = value

    def expand(self, directive: CheckDirective) -> str:
        """A value is expanded where it is used, so it sees a later REDEFINE of the names in it."""

        def expanded(text: str, within: tuple[str, ...]) -> str:
            def replace(match: re.Match[str]) -> str:
                if (name := match[0]) in within:
                    raise directive.refusal(f"'{name}' is defined by itself")
                return expanded(self._values[name], (*within, name)) if name in self._values else name

            return re.sub(rf"%%|{_NAME}", replace, text)

        return expanded(_with_line_numbers(directive), ())


def _with_line_numbers(directive: CheckDirective) -> str:
    def replace(match: re.Match[str]) -> str:
        return "%%" if match[0] == "%%" else str(directive.line + int((match[1] or "0").replace(" ", "")))

    return _LINE.sub(replace, directive.text)
