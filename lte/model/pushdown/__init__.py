"""A network that executes programs on a soft stack, and learns that from their answers alone.

`words.py` finds the words of a text. `stack.py` decides which numbers each step takes, `unit.py`
computes with them, and `spelling.py` writes the last result out. `network.py` joins the four.

A *call* is one use of the unit, at a closing bracket or a line's end. Besides the usual axes, S is
a call, W a word, N an operand, P a place and D a digit.
"""
