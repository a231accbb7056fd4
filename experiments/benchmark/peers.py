"""The same two-layer LSTM and SGD step as most people would write it in Flax."""

from collections.abc import Callable
from typing import Any

from lte.config.schema import ModelConfig
from lte.data.batching import Batch

Step = Callable[[], object]  # Takes one step, and returns when it is done.


def stock_flax(batch: Batch, vocabulary: int, config: ModelConfig) -> Step:
    """`nn.RNN` over `OptimizedLSTMCell`, in float32."""
    import flax.linen as nn
    import jax
    import optax

    cells = config.hidden_size

    class Stock(nn.Module):
        @nn.compact
        def __call__(self, tokens: jax.Array) -> jax.Array:
            x: Any = nn.Embed(vocabulary, cells)(tokens.astype(int))
            for _ in range(2):
                x = nn.RNN(nn.OptimizedLSTMCell(cells), time_major=True)(x)
            return nn.Dense(vocabulary)(x)

    model, batch = Stock(), jax.device_put(batch)
    optimizer = optax.chain(optax.clip_by_global_norm(5.0), optax.sgd(0.5))

    def loss(params: Any, batch: Batch) -> jax.Array:
        logits: Any = model.apply(params, batch.inputs)
        losses = optax.softmax_cross_entropy_with_integer_labels(logits, batch.targets.astype(int))
        return (losses * batch.scored).sum() / batch.inputs.shape[1]

    def update(params: Any, batch: Batch) -> Any:
        with jax.default_matmul_precision("highest"):
            gradient = jax.grad(loss)(params, batch)
        updates, _ = optimizer.update(gradient, optimizer.init(params))
        return optax.apply_updates(params, updates)

    params = jax.jit(model.init)(jax.random.key(0), batch.inputs)
    compiled = jax.jit(update, donate_argnums=0)

    def step() -> None:
        nonlocal params
        params = jax.block_until_ready(compiled(params, batch))

    return step
