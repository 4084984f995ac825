"""Finds comments that look meant for lit or FileCheck, but that neither reads."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator
from typing import NamedTuple

from pyopt.testing.directives import KEYWORDS

_SUFFIX = re.compile(r"-(NEXT|SAME|NOT|DAG|LABEL|EMPTY|COUNT-\d+)$")
_SUFFIXES = ("", "-NEXT", "-SAME", "-NOT", "-DAG", "-LABEL", "-EMPTY")
_COMMENT = re.compile(
    r"\s*(?P<word>[A-Za-z][-\w]*(?: +-?[A-Z]+(?=:)|- [A-Z]+(?=:))?)(?:\{LITERAL\})?(?P<colon>\s*[:;])?(?P<rest>.*)"
)
_SUBSTITUTION = re.compile(r"%[stS]\b|%\{")
_COMMAND = re.compile(r"^\s*(\||--?\w|(not +)?(pyopt|mlir-\w+|FileCheck)\b.* -)|\\$")
_PROSE = re.compile(r"\s+(lines?|directives?|statements?|prefix(es)?|that|the|is|are|and)\b")
_NOTES = ("COM", "NOTE", "TODO", "FIXME")
"""The words with which a remark in a test may begin. None is taken for a misspelt prefix."""


class Misspelling(NamedTuple):
    line: int
    message: str
    is_certain: bool = True
    """Otherwise it may be prose, or checks that are kept for a RUN line that is gone."""


class _Comment(NamedTuple):
    line: int
    word: str
    colon: str
    rest: str
    stands_alone: bool


def misspelt_directives(text: str, prefixes: Collection[str] = ()) -> Iterator[Misspelling]:
    """Finds RUN lines, and their kin, that would be passed over. `prefixes` are those that a FileCheck reads."""
    for line, word, colon, rest, stands_alone in _comments(text):
        if word in prefixes or (word in KEYWORDS and colon == ":" and stands_alone):
            continue
        meant = next((keyword for keyword in KEYWORDS if _is_slip(word.upper(), keyword)), None)
        # `Run: pyopt file.mlir` may be advice to a reader.
        signs = (_SUBSTITUTION, _COMMAND) if word.isupper() else (_SUBSTITUTION,) if colon else ()
        is_command = any(sign.search(rest) for sign in signs)
        if meant and (is_command or (colon and word == meant)):
            if word == meant and colon == ":":
                yield Misspelling(line, f"a {meant} line must be a '//' comment on a line of its own")
            else:
                yield Misspelling(line, f"'{word}{colon}' is not read; did you mean '{meant}:'?")
        elif meant and colon and word.isupper():
            yield Misspelling(line, f"'{word}{colon}' is not read; did you mean '{meant}:'?", is_certain=False)


def unread_checks(text: str, prefixes: Collection[str]) -> Iterator[Misspelling]:
    """Finds misspelt checks, and the first check of each prefix that is not among `prefixes`."""
    reported = set()
    for comment in _comments(text):
        line, word, colon, _, _ = comment
        prefix = _SUFFIX.sub("", word)
        if (prefix in prefixes and colon == ":") or word in (*KEYWORDS, *_NOTES) or prefix in reported:
            continue
        if prefix == "CHECK" and colon == ":":
            reported.add(prefix)
            yield Misspelling(
                line, f"'{word}:' is not read: no RUN line ends in `| FileCheck %s` with the prefix CHECK"
            )
        elif meant := _meant_check(comment, {"CHECK", *prefixes}):
            # `Check:` may begin a sentence, and `CHECK2:` may be a prefix of its own.
            is_certain = not (word.istitle() and word.isalpha()) and not re.fullmatch(rf"{meant}\d", word)
            yield Misspelling(line, f"'{word}{colon}' is not read; did you mean '{meant}:'?", is_certain)
        elif colon == ":" and word.isupper() and ("CHECK" in word or prefix != word):
            reported.add(prefix)
            yield Misspelling(line, f"'{word}:' is not read: no FileCheck has the prefix {prefix}", is_certain=False)


def _meant_check(comment: _Comment, prefixes: Collection[str]) -> str | None:
    """The directive that the comment is a slip for."""
    word, upper = comment.word, comment.word.upper()
    count = re.search(r"\d+$", word)
    suffixes = (*_SUFFIXES, f"-COUNT-{count[0] if count else 'N'}")
    spellings = [prefix + suffix for prefix in sorted(prefixes) for suffix in suffixes]
    # A bare prefix such as `LLVM` is also a word of prose.
    telling = [spelling for spelling in spellings if "CHECK" in spelling or _SUFFIX.search(spelling)]
    if not comment.colon:
        return word if word in telling and not _PROSE.match(comment.rest) else None
    if word in spellings:
        return word
    near = [spelling for spelling in spellings if len(spelling) > 3 and _is_slip(word, spelling)]
    joined = re.sub(r"[-_ ]+", "-", upper)
    alike = [spelling for spelling in telling if joined == spelling or f"{joined}-N" == spelling]
    return next(iter(alike + near), None) if word.isupper() or "CHECK" in upper else next(iter(alike), None)


def _comments(text: str) -> Iterator[_Comment]:
    for number, line in enumerate(text.split("\n"), 1):
        before, marker, comment = line.partition("//")
        if match := _COMMENT.match(comment.lstrip("/") if marker else line.lstrip(" \t/#;")):
            stands_alone = bool(marker) and not before.strip()
            yield _Comment(number, match["word"], match["colon"] or "", match["rest"], stands_alone)


def _is_slip(typed: str, word: str) -> bool:
    """Whether they are equal but for a letter that is missing, extra, wrong or out of place."""
    return not _without_a_letter(typed).isdisjoint(_without_a_letter(word))


def _without_a_letter(word: str) -> set[str]:
    return {word[:at] + word[at + 1 :] for at in range(len(word) + 1)}
