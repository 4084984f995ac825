"""What a pass is, and the table that finds one by name."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping
from functools import cache
from typing import Any, ClassVar, Self, cast, dataclass_transform, get_type_hints

from pyopt import plugins
from pyopt.ir import Error, Op
from pyopt.ir.diagnostics import did_you_mean
from pyopt.ir.late import check_subclass, is_built_in, resolve
from pyopt.manager.former_names import successor
from pyopt.manager.options import Option, accepts, describe, from_text, is_supported, option, to_text

_PLUGIN_PASSES: dict[str, type[Pass]] = {}


@dataclass_transform(kw_only_default=True, eq_default=False, field_specifiers=(option,))
class Pass:
    """Subclass with `name=`, declare options with `option`, and write `run`. The docstring is the pass's help."""

    name: ClassVar[str] = ""
    options: ClassVar[dict[str, Option]] = {}
    """By field."""
    changes_rounding: ClassVar[bool] = False
    """Whether floats may come out otherwise, by as much as rounding them otherwise could. Checks then allow that."""

    def __init_subclass__(cls, name: str = "", aliases: Iterable[str] = ()) -> None:
        own = {field: declared for field, declared in vars(cls).items() if isinstance(declared, Option)}
        for field, declared in own.items():
            declared.name = declared.name or field.replace("_", "-")
        inherited = [base.options for base in cls.__bases__ if issubclass(base, Pass)]
        cls.options = {field: declared for options in (*inherited, own) for field, declared in options.items()}
        cls.name = name or cls.name or cls.__name__
        if not is_built_in(cls):
            check_pass(cls, is_named=bool(name))
            if name:
                _PLUGIN_PASSES.update(dict.fromkeys([name, *aliases], cls))

    def __init__(self, **given: Any) -> None:
        for field, value in given.items():
            if field not in self.options:
                raise TypeError(f"{type(self).__name__} has no option '{field}'{did_you_mean(field, self.options)}")
            given[field] = tuple(value) if isinstance(value, list) else value
            if not accepts(hint := self.option_types()[field], given[field]):
                raise TypeError(f"the option '{field}' takes {describe(hint)}, not {value!r}")
        vars(self).update({field: declared.default for field, declared in self.options.items()}, **given)

    def run(self, op: Op) -> None:
        """Transform `op`, which is the module unless the pass is nested. Raise an `Error` to fail."""
        raise NotImplementedError(f"{type(self).__name__} must define run(self, op)")

    @property
    def statistics(self) -> Counter[str]:
        """Counts that `run` may add to, for `--mlir-pass-statistics`."""
        return vars(self).setdefault("_statistics", Counter())  # type: ignore[no-any-return]

    @classmethod
    @cache
    def option_types(cls) -> dict[str, Any]:
        return get_type_hints(cls)

    @classmethod
    def from_text(cls, given: Mapping[str, str]) -> Self:
        fields = {declared.name: field for field, declared in cls.options.items()}
        for name in given:
            if name not in fields:
                advice = "; options are separated by spaces" if "," in name else did_you_mean(name, fields)
                raise Error(f"the pass '{cls.name}' has no option '{name}'{advice}")
        return cls(
            **{fields[name]: from_text(cls.option_types()[fields[name]], name, text) for name, text in given.items()}
        )

    def __repr__(self) -> str:
        """The pass as pipeline text, with the options that are not at their default."""
        changed = [(o.name, value) for field, o in self.options.items() if (value := getattr(self, field)) != o.default]
        return self.name + (f"{{{' '.join(f'{name}={to_text(value)}' for name, value in changed)}}}" if changed else "")


class Pipeline(Pass):
    """A named sequence of passes. A pass manager runs them one by one, so each can be printed, timed and checked."""

    def passes(self, op: Op) -> Iterable[Pass]:
        """The passes to run on `op`. A generator is resumed after each has run, so it can choose the next by that."""
        raise NotImplementedError

    def configured(self, step: type[Pass]) -> Pass:
        """A pass with those of its options that this pipeline has too."""
        return step(**{field: getattr(self, field) for field in step.options if field in self.options})

    def run(self, op: Op) -> None:
        for step in self.passes(op):
            step.run(op)


def check_pass(cls: type[Pass], is_named: bool) -> None:
    check_subclass(cls)
    base, method = (Pipeline, "passes") if issubclass(cls, Pipeline) else (Pass, "run")
    if is_named and getattr(cls, method) is getattr(base, method):
        raise TypeError(f"{cls.__name__} must define {method}(self, op)")
    for field, declared in cls.options.items():
        hint = cls.option_types().get(field)
        if not is_supported(hint):
            types = "bool, int, float, str, a Literal of strings, a tuple of one of those, or one `| None`"
            raise TypeError(f"{cls.__name__}: the option '{field}' must be annotated as {types}")
        if not accepts(hint, declared.default):
            raise TypeError(f"{cls.__name__}: the option '{field}' takes {describe(hint)}, not {declared.default!r}")


def all_passes() -> dict[str, type[Pass]]:
    """The built-in passes and those of plugins, by name and alias."""
    return {name: find_pass(name) for name in pass_names()}


def pass_names() -> list[str]:
    plugins.load_installed()
    return list({**_built_in_passes(), **_PLUGIN_PASSES})


def is_pass(name: str) -> bool:
    return name in _PLUGIN_PASSES or name in _built_in_passes() or name in pass_names()


def find_pass(name: str) -> type[Pass]:
    if not is_pass(name):
        raise Error(f"there is no pass '{name}'{renaming(name) or did_you_mean(name, pass_names())}")
    return _PLUGIN_PASSES.get(name) or cast("type[Pass]", resolve("pyopt.passes.table:load")(name))


def _built_in_passes() -> Mapping[str, str]:
    return cast("Mapping[str, str]", resolve("pyopt.passes.table:PASSES"))


def renaming(name: str, *, as_flag: bool = False) -> str:
    """The end of a message about a pass of an older MLIR: today's name, or nothing."""
    if (found := successor(name)) is None:
        return ""
    today, options = found
    spelling = f"--{today}" if as_flag else today
    if options:
        spelling += f"={options}" if as_flag else f"{{{options}}}"
    absent = "" if is_pass(today) else ", which pyopt does not have"
    return f"; it is from an older MLIR, and today's is '{spelling}'{absent}"
