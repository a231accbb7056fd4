"""The recipes that the config files share: the paper's, `:fast`, and `:smoke` for tests."""

from ml_collections import ConfigDict


def paper(config: ConfigDict, *, redraw: bool = True) -> None:
    """Completes the paper's recipe, of which the keys' defaults are the rest.

    As in the authors' code, every number draws its own length. The defaults cannot say so, because
    stored runs' folders are named by how their settings differ from them.
    """
    config.curriculum.redraw = redraw
    config.model.dtype = "auto"


def fast(config: ConfigDict, *, cells: int, rows: int, window: int, steps: int) -> None:
    """Replaces the paper's recipe with the best that we know, at the given size."""
    config.model.update(hidden_size=cells, init="scaled", normalize=True, readout="gated")
    config.curriculum.update(rule="mastery", threshold=0.96, deadline=0.5, redraw=True)
    config.train.update(
        layout="packed",
        batch_size=rows,
        window=window,
        optimizer="soap",
        learning_rate=0.0035,
        weight_decay=0.05,
        average=0.98,
        warmup_steps=60,
        cooldown=0.3,
        check_every=80,
        max_steps=steps,
        max_examples=0,
    )
    config.eval.validation_examples = 128


def accelerator(config: ConfigDict, *, window: int, steps: int) -> None:
    """`fast` at the paper's model size, with the numerics that suit a GPU or a TPU."""
    fast(config, cells=400, rows=64, window=window, steps=steps)
    config.model.dtype = "bfloat16"
    config.train.update(learning_rate=0.002, refresh="jacobi")


def pushdown(config: ConfigDict, *, cells: int, calls: int, digits: int, steps: int) -> None:
    """`fast` for the `pushdown` network, whose rows have room for so many calls and digits."""
    fast(config, cells=cells, rows=32, window=16 * calls - 1, steps=steps)
    config.model.update(name="pushdown", num_layers=1, options={"calls": calls, "digits": digits})
    config.curriculum.deadline = 0.3
    config.train.update(learning_rate=0.012, cooldown=0.4, check_every=100, skip_long=True)


def smoke(config: ConfigDict) -> None:
    """A run of seconds that uses every part of `fast`, and learns very little."""
    fast(config, cells=16, rows=8, window=76, steps=40)
    config.train.update(check_every=10, warmup_steps=5, learning_rate=0.03)
    config.eval.update(validation_examples=32, test_examples=64)
