"""What the bundled models say to a few programs. `aa554b4.tar.xz` has what that commit gave."""

import dataclasses

import lte

PROGRAMS = [
    "12 + 30",
    "print(16 * 3071)",
    "3333 * 60",
    "5556 * 9",
    "123 * 456",
    "98765432109 - 0",
    "a = 52; print(a * 34 - a)",
    "s = 40\nfor i in range(7): s -= 12\nprint(s)",
    "a = 1\nfor i in range(-3): a += 2",
    "x = 8; print(x if x > 9 else 1 + 2 + 3 + 4 + 5 + 6)",
    "max(3, 4)",
    "7 % 4",
]


def answers(model):
    return [dataclasses.asdict(answer) for answer in lte.predict_programs(model, PROGRAMS)]
