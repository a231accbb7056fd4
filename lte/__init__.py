"""Learning to Execute: an LSTM reads a short program and writes what it prints.

`__init__.pyi` lists the public names, and docs/library.md shows them in use. Each is imported when
it is first used, so that reading a config does not wait for JAX.
"""

import sys

import lazy_loader

if sys.platform == "win32":  # It lacks the locks and the signals by which a run is kept safe.
    print("error: lte does not run on native Windows: install it under WSL.", file=sys.stderr)
    sys.exit(2)

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
