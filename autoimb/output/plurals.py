"""Nouns that agree with their number."""


def plural(noun: str, count: int) -> str:
    return noun if count == 1 else f"{noun}s"
