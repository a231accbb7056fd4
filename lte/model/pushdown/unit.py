"""The one learned unit that does all arithmetic. It runs up the digits' places."""

from collections.abc import Callable

import jax.numpy as jnp
import numpy as np
from jax import Array, lax, nn

from lte.model import lstm
from lte.model.base import BaseNetwork, rms_norm
from lte.model.pushdown.stack import OPERANDS

GROWTH = 2  # The places that a result may have beyond its longest operand.
_PREFER_NEW = np.array([0] * OPERANDS + [2], np.float32)


def _sizes(numbers_BNPD: Array) -> Array:
    """Counts each number's digits, as an expectation."""
    all_zero_BNP = jnp.cumprod(1 - numbers_BNPD[:, :, -2::-1, 1:].sum(-1), axis=-1)
    return lax.stop_gradient((1 - all_zero_BNP).sum(-1))


def _inputs(params: dict[str, Array], command_BH: Array, operands_BNPD: Array) -> Array:
    """Embeds the operands' digits at each place, and their products with a multiplier's."""
    digits_BNPD, signs_BN = operands_BNPD[:, :, :-1], operands_BNPD[:, :, -1, 1]
    B, _, P, _ = digits_BNPD.shape
    # Any two operands may be the factors, and the shorter one may be preferred as the multiplier.
    sizes_B1N = _sizes(operands_BNPD).clip(max=4)[:, None]
    lean_B2N = (0.3 * command_BH @ params["lean"])[..., None] * sizes_B1N
    factors_B2N = nn.softmax((command_BH @ params["factors"]).reshape(B, 2, OPERANDS) + lean_B2N)
    long_PBD, short_PBD = jnp.einsum("bcn,bnpd->cpbd", factors_B2N, digits_BNPD)
    multiplier_BF = jnp.concatenate([short_PBD[0], short_PBD[1]], axis=-1)
    pair_PBF = jnp.concatenate([long_PBD, jnp.pad(long_PBD, ((1, 0), (0, 0), (0, 0)))[:-1]], -1)

    signs_BF = jnp.concatenate([signs_BN, (factors_B2N @ signs_BN[..., None])[..., 0]], axis=-1)
    digits_PBF = digits_BNPD.transpose(2, 0, 1, 3).reshape(P, B, -1)
    x_PBF = jnp.concatenate([digits_PBF, long_PBD, jnp.tile(signs_BF, (P, 1, 1))], axis=-1)
    x_PBH = x_PBF @ params["operands"] + command_BH + multiplier_BF @ params["multiplier"]
    x_PBH += (x_PBF @ params["scaled"]) * (rms_norm(command_BH) @ params["scale"])
    return x_PBH + (pair_PBF @ params["pair"]) * (multiplier_BF @ params["times"])


def compute(
    params: dict[str, Array],
    command_BH: Array,
    operands_BNPD: Array,
    network: BaseNetwork,
    cell: Callable,
) -> Array:
    """Makes a new number of the operands, or copies one of them. `network` lends its products."""
    x_PBH, matmul = _inputs(params, command_BH, operands_BNPD), network.matmul
    (P, B, H), scan = x_PBH.shape, network.fused.scan if network.fused else lstm.scan
    # It works on as many places as its own operands call for, however many there is room for.
    last_B1 = (_sizes(operands_BNPD).max(1, keepdims=True).round() + GROWTH).clip(max=P) - 1
    place_P11, never_PB = jnp.arange(P)[:, None, None], jnp.zeros((P, B), bool)

    def at_last(x_PBH: Array) -> Array:
        return rms_norm(jnp.sum(x_PBH * (place_P11 == last_B1), axis=0))

    zero = jnp.zeros((B, H)), jnp.zeros((B, H))
    for layer in range(network.config.num_layers):
        gates_PBG = matmul(rms_norm(x_PBH), params[f"input_{layer}"]) + params[f"bias_{layer}"]
        _, values = scan(cell, params[f"recurrent_{layer}"], gates_PBG, never_PB, zero)
        x_PBH += rms_norm(values["hidden"])
        value, gate = jnp.split(matmul(rms_norm(x_PBH), params[f"gates_{layer}"]), 2, axis=-1)
        x_PBH += matmul(value * nn.silu(gate), params[f"mixed_{layer}"])
        # Every place hears what the last one found, such as which number is larger.
        x_PBH += at_last(x_PBH) @ params[f"found_{layer}"]

    digits_PBD = nn.softmax(rms_norm(x_PBH) @ params["digit"])
    digits_PBD = jnp.where(place_P11 <= last_B1, digits_PBD, nn.one_hot(0, 10))
    sign_BD = jnp.pad(nn.softmax(at_last(x_PBH) @ params["sign"]), ((0, 0), (0, 8)))
    new_B1PD = jnp.concatenate([digits_PBD, sign_BD[None]]).swapaxes(0, 1)[:, None]
    source_BN = nn.softmax(at_last(x_PBH) @ params["copy"] + _PREFER_NEW)
    return jnp.einsum("bn,bnpd->bpd", source_BN, jnp.concatenate([operands_BNPD, new_B1PD], 1))
