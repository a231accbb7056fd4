"""Networks. `lstm.py` is the paper's. Only `pushdown/` knows how programs are spelled.

Array names end in their axes: T time, B row, H cell, G gate (a multiple of H), V vocabulary,
K position whose logits are wanted.
"""

from lte.model.network import NETWORKS, Carry, Network, register_network

__all__ = ["NETWORKS", "Carry", "Network", "register_network"]
