"""How a command reads its arguments, and how it ends."""

from __future__ import annotations

import gc
import io
import os
import sys
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NoReturn

import click

from pyopt.cli.failures import CLOSED_PIPE, FAULT, INTERRUPTED, USAGE, report_failure
from pyopt.ir.diagnostics import did_you_mean


class Command(click.Command):
    """Takes flags as LLVM's tools do: with one dash or two, and with `=0` or `=1` after those that are switches."""

    allow_extra_args = True  # to refuse them in better words than click's

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if extra := super().parse_args(ctx, list(self.respell(ctx, iter(args)))):
            if "input_path" not in ctx.params:
                raise click.UsageError(f"no file is read, but '{extra[0]}' is given")
            words = [ctx.params["input_path"], *extra]
            advice = next(filter(None, map(self.advise, words)), "")
            raise click.UsageError(f"only one file is read, but '{words[0]}' and '{words[1]}' are given{advice}")
        return []

    def advise(self, word: str) -> str:
        """Returns advice to end a message, if a word that was taken for a file may be something else."""
        return f"; for a plugin, write --load {word}" if word.endswith(".py") else ""

    def respell(self, ctx: click.Context, arguments: Iterator[str]) -> Iterator[str]:
        """Yields the arguments as click spells them."""
        options = (parameter for parameter in self.get_params(ctx) if isinstance(parameter, click.Option))
        known = {flag.lstrip("-"): (flag, option) for option in options for flag in option.opts + option.secondary_opts}
        for argument in arguments:
            name, equals, value = argument.lstrip("-").partition("=")
            if argument == "--":
                yield from (argument, *arguments)
            elif not argument.startswith("-") or argument == "-":
                yield argument
            elif name not in known:
                yield from self.respell_unknown(argument, list(known))
            else:
                flag, option = known[name]
                if not option.is_flag:
                    yield from (flag, value) if equals else (flag, *islice(arguments, 1))
                elif not equals or click.BOOL.convert(value, option, ctx):
                    yield flag
                else:
                    yield from option.secondary_opts

    def respell_unknown(self, argument: str, known: list[str]) -> list[str]:
        """Returns what click should see for a flag that is not an option."""
        name = argument.lstrip("-").partition("=")[0]
        raise click.UsageError(f"there is no flag '--{name}'{did_you_mean(f'--{name}', [f'--{k}' for k in known])}")

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        sections: dict[str, list[tuple[str, str]]] = {}
        for parameter in self.get_params(ctx):
            if isinstance(parameter, click.Option) and (row := parameter.get_help_record(ctx)):
                sections.setdefault(getattr(parameter, "section", "General"), []).append(row)
        for title, rows in sections.items():
            with formatter.section(title):
                formatter.write_dl(rows, col_max=34)


def invoke(command: click.Command, arguments: Sequence[str]) -> int:
    """Run a command in this process, and return its exit status. Redirected standard streams need a `buffer`."""
    context = click.Context(command, info_name=command.name, help_option_names=["-h", "--help"], max_content_width=120)
    try:
        with context:
            try:
                command.parse_args(context, list(arguments))
                status = command.invoke(context) or 0
                if not status:  # a run that has failed has said why
                    sys.stdout.flush()
                return status
            except click.exceptions.Exit as stop:
                return stop.exit_code
            except click.ClickException as error:
                print(f"{command.name}: error: {error.format_message()}", file=sys.stderr)
                print(f"See '{command.name} --help'.", file=sys.stderr)
                return USAGE
            except Exception as failure:
                return report_failure(failure)
    except BrokenPipeError:
        return CLOSED_PIPE
    except OSError:  # standard error is full too, so nothing can be said
        return FAULT
    except KeyboardInterrupt:
        return INTERRUPTED


def run_as_process(command: click.Command) -> NoReturn:
    gc.set_threshold(1_000_000, 100, 100)  # IR is long-lived, so frequent collections would find nothing
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:  # closed before the start, as by `>&-`
            setattr(sys, name, open(os.devnull, mode))  # noqa: SIM115 (it lasts as long as the process)
    if isinstance(sys.stdout, io.TextIOWrapper):  # a program prints the same bytes in any locale, on any engine
        sys.stdout.reconfigure(encoding="utf-8", errors="surrogateescape")
    status = invoke(command, sys.argv[1:])
    for stream in (sys.stdout, sys.stderr):
        try:
            stream.flush()
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())  # or Python would complain at exit
    gc.freeze()  # taking a large module apart costs as much as parsing it
    sys.exit(status)
