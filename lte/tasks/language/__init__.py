"""Users' programs: read from Python text, then written in the generator's spelling.

Nothing here runs a user's text. `ast` parses it (`source.py`), and one of two readers takes over:

- `parse.py` reads a program that takes one pass, as the paper's do, into a graph of its values
  (`graph.py`). `spell.py` writes that for a model, and `value_trace.py` and `columns.py` trace it.
- `python.py` reads the whole language, real loops included, into a tree (`statements.py`).
  `running.py` follows that step by step, `core.py` simplifies it, and `writing.py` writes it.

Tasks use both through `reading.py`, which is the place to start.
"""
