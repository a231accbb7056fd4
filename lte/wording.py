"""Counts as a sentence gives them."""


def counted(count: int, noun: str) -> str:
    """Such as `1 run` or `1,200 runs`."""
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"
