"""Notes that quote a cell. A cell may name a person, so only the terminal shows it."""

from typing import Self


class Quoting(str):
    """As a string it lacks the cell, so nothing that stores it or builds on it can give the cell away."""

    quoted: str

    @classmethod
    def of(cls, *, stored: str, quoted: str) -> Self:
        note = cls(stored)
        note.quoted = quoted
        return note


def for_terminal(note: str) -> str:
    return note.quoted if isinstance(note, Quoting) else note
