"""Users' programs: read from Python text, then written in the generator's spelling.

Nothing here runs a user's text. `ast` parses it, and each node's value is computed as it is built.
"""
