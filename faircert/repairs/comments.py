"""A TOML editor drops the comments on and inside whatever it replaces. This puts them back."""

from __future__ import annotations

import re
from collections import Counter
from difflib import SequenceMatcher

_COMMENT_OR_STRING = re.compile(
    r"""
    (?P<comment>\#[^\n]*)
    | "{3} (?:\\.|[^\\])*? "{3,5}
    | '{3} .*? '{3,5}
    | " (?:\\.|[^\\"])* "
    | ' [^']* '
    """,
    re.DOTALL | re.VERBOSE,
)


def with_comments(old: str, new: str) -> str:
    """The new text, with each comment that it lost on a line of its own, above what took its place."""
    comments = _comments(old)
    lost = Counter(comments.values()) - Counter(_comments(new).values())
    if not lost:
        return new
    old_lines, new_lines, result = old.split("\n"), new.split("\n"), list[str]()

    def restore(first: int, end: int) -> None:
        for comment in filter(None, map(comments.get, range(first, end))):
            if lost[comment]:
                lost[comment] -= 1
                result.append(comment)

    for change, first, end, start, stop in SequenceMatcher(None, old_lines, new_lines).get_opcodes():
        first = end if change == "equal" else first
        # Whole lines of comment after the last key are about what follows.
        last = end
        while last > first and old_lines[last - 1].lstrip()[:1] in ("", "#"):
            last -= 1
        restore(first, last)
        result += new_lines[start:stop]
        restore(last, end)
    return "\n".join(result)


def _comments(text: str) -> dict[int, str]:
    """By line, from 0."""
    found, line, seen = {}, 0, 0
    for match in _COMMENT_OR_STRING.finditer(text):
        if match["comment"]:
            line, seen = line + text.count("\n", seen, match.start()), match.start()
            found[line] = match["comment"].rstrip()
    return found
