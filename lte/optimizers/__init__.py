"""Update rules. Each turns a gradient into a direction, which the rate then scales."""

import optax

from lte.optimizers.soap import scale_by_soap


def direction(name: str, hidden_size: int, refresh: str) -> optax.GradientTransformationExtraArgs:
    """Creates the rule that `train.optimizer` names. The other arguments are for SOAP."""
    if name == "soap":
        return scale_by_soap(hidden_size, refresh)
    if name == "muon":  # optax's has a rate built in; -1 leaves the direction.
        return optax.with_extra_args_support(optax.contrib.muon(-1.0, consistent_rms=0.2))
    plain = optax.scale_by_adam(b2=0.99) if name == "adam" else optax.identity()
    return optax.with_extra_args_support(plain)
