"""The LSTM. It sees tokens and knows nothing of tasks.

Array names end in their axes: T time, B row, H cell, G gate (4 x H), V vocabulary.
"""

from lte.model.network import Carry, Network

__all__ = ["Carry", "Network"]
