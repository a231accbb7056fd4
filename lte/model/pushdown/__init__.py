"""A network that executes programs on a soft stack, and learns that from their answers alone.

This is how it answers `print((12+30))`:

1. `words.py` finds the *words*: `print`, `12`, `30` and the first `)`. That bracket is a *call*, a
   place where something is computed. The `+` is a *sign*, and belongs to the word after it.
2. `planning.py` pushes the words on a stack. At the call it sees a `+` between the top two, so it
   pops both, and makes a *command*: a vector that has come to mean "add". It sees no digit.
3. `unit.py` follows the command. It reads (2, 0) and then (1, 3), and writes the digits 2 and 4.
   That number takes the operands' place on the stack, where a later call could pop it.
4. `spelling.py` writes the last call's number out: `4`, `2` and the dot.

`network.py` joins the four. The unit is made of `layers.py`, and divides in `division.py`.
In a program with blocks, `control.py` decides whether to jump, and `machine.py` runs the calls in
that order. Besides the usual axes, S is a call, W a word, N an operand, P a place and D a digit.
"""
