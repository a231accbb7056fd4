"""The same two-layer LSTM and SGD step as most people would write it, in Flax and in PyTorch."""

from collections.abc import Callable
from typing import Any

import numpy as np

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


def pytorch(batch: Batch, vocabulary: int, config: ModelConfig) -> Step:
    """`nn.LSTM` runs on oneDNN on a CPU, and on cuDNN on a GPU."""
    import torch

    torch.set_flush_denormal(True)  # As XLA does.
    torch.backends.cudnn.allow_tf32 = False  # float32 means float32, as it does for us.
    device = "cuda" if torch.cuda.is_available() else "cpu"
    cells, dtype = config.hidden_size, torch.bfloat16 if config.dtype == "bfloat16" else None
    embed, output = torch.nn.Embedding(vocabulary, cells), torch.nn.Linear(cells, vocabulary)
    lstm = torch.nn.LSTM(cells, cells, num_layers=2)
    parameters = list(torch.nn.ModuleList([embed, lstm, output]).to(device, dtype).parameters())
    optimizer = torch.optim.SGD(parameters, lr=0.5)
    inputs, targets, scored = (torch.tensor(x.astype(np.int64), device=device) for x in batch[:3])

    def step() -> None:
        optimizer.zero_grad()
        logits = output(lstm(embed(inputs))[0]).flatten(0, 1)
        losses = torch.nn.functional.cross_entropy(logits, targets.flatten(), reduction="none")
        ((losses * scored.flatten()).sum() / inputs.shape[1]).backward()
        torch.nn.utils.clip_grad_norm_(parameters, 5.0)
        optimizer.step()
        if device == "cuda":
            torch.cuda.synchronize()

    return step
