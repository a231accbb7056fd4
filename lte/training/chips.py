"""How training suits itself to a CPU, a GPU or a TPU. docs/performance.md has the timings."""

import dataclasses
import re
from typing import NamedTuple

import jax

from lte.model import Network
from lte.model.fused import ALIGNMENT, Fused

_LONE_UNROLL, _STACK_UNROLL = 10, 5


class Chip(NamedTuple):
    """A kind of device."""

    platform: str  # `cpu`, `gpu` or `tpu`.
    has_bfloat16: bool = False  # Whether its products are faster in that.

    @classmethod
    def of(cls, device: jax.Device) -> "Chip":
        """Describes one of JAX's devices. NVIDIA's have bfloat16 from compute capability 8 on."""
        is_old = re.match(r"[0-7]\.", str(getattr(device, "compute_capability", "")))
        return cls(device.platform, device.platform != "cpu" and not is_old)

    def dtype(self, asked: str) -> str:
        """Returns the precision that a value of `model.dtype` means here."""
        if asked != "auto":
            return asked
        return "bfloat16" if self.has_bfloat16 else "float32"

    def adapt(self, network: Network, unroll: int = 1) -> Network:
        """Returns the same network, with the precision and the operations that suit this chip."""
        config = dataclasses.replace(network.config, dtype=self.dtype(network.config.dtype))
        return network.clone(config=config, fused=Fused(unroll, self.platform != "cpu"))

    def unroll(self, window: int, runs: int) -> int:
        """Picks the time steps in each pass of a scan, for a device that has so many runs.

        A GPU spends time on every pass, which matters most when its kernels are small.
        """
        most = 1 if self.platform != "gpu" else _LONE_UNROLL if runs == 1 else _STACK_UNROLL
        return max(steps for steps in range(1, most + 1) if window % steps == 0)

    def row_multiple(self, network: Network) -> int:
        """Returns what a device's rows are padded to, or else cuBLAS would pad every product.

        With dropout they are not padded, since the masks would depend on that.
        """
        return ALIGNMENT if self.platform == "gpu" and not network.config.dropout else 1


def local_chip() -> Chip:
    """Describes the device that this process trains on."""
    return Chip.of(jax.local_devices()[0])
