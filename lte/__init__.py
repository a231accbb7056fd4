"""Learning to Execute: an LSTM reads a short program and writes what it prints.

`__init__.pyi` lists the public names, and docs/library.md shows them in use. Each is imported when
it is first used, so that reading a config does not wait for JAX.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
