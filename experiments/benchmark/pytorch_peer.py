"""Times the paper's LSTM and SGD step in PyTorch, and prints JSON. It needs only torch.

python pytorch_peer.py JOB.json

PyTorch and JAX may bring cuDNN in different packages that write the same files, so on a GPU this
runs in an environment of its own. There, launching the kernels takes longer than running them, so
the step is also timed as a CUDA graph, and as several models' graphs on a stream each.
"""

import json
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch

Step = Callable[[], object]


def new_step(job: dict[str, Any], precision: str) -> Step:
    """Creates a model, and returns a function that takes one step with it."""
    device, cells, vocabulary = job["device"], job["cells"], job["vocabulary"]
    torch.backends.cudnn.allow_tf32 = precision == "tf32"
    embed, output = torch.nn.Embedding(vocabulary, cells), torch.nn.Linear(cells, vocabulary)
    lstm = torch.nn.LSTM(cells, cells, num_layers=2)
    dtype = getattr(torch, precision.replace("tf", "float"))
    parameters = list(torch.nn.ModuleList([embed, lstm, output]).to(device, dtype).parameters())
    optimizer = torch.optim.SGD(parameters, lr=0.5)
    inputs, targets, scored = (torch.tensor(x, device=device).long() for x in job["batch"])

    def step() -> None:
        optimizer.zero_grad()
        logits = output(lstm(embed(inputs))[0]).flatten(0, 1)
        losses = torch.nn.functional.cross_entropy(logits, targets.flatten(), reduction="none")
        ((losses * scored.flatten()).sum() / inputs.shape[1]).backward()
        torch.nn.utils.clip_grad_norm_(parameters, 5.0)
        optimizer.step()

    return step


class Graph:
    """A step that is captured as a CUDA graph, and replayed on a stream of its own."""

    def __init__(self, step: Step) -> None:
        self._step = step  # The graph uses its tensors, which must stay alive.
        self._stream, self._graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
        self._stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(self._stream):
            for _ in range(3):  # cuDNN sets itself up in the first steps, which cannot be captured.
                step()
        with torch.cuda.graph(self._graph, stream=self._stream):
            step()

    def __call__(self) -> None:
        with torch.cuda.stream(self._stream):
            self._graph.replay()


def speed(job: dict[str, Any], steps: list[Step]) -> float:
    """Returns the characters a second of these models together."""

    def take(count: int) -> float:
        for step in steps * count:
            step()
        if job["device"] == "cuda":
            torch.cuda.synchronize()
        return time.perf_counter()

    began, count, rounds = take(1), 20 if job["device"] == "cuda" else 1, 1
    while (spent := take(count) - began) < job["seconds"]:
        rounds += 1
    return job["chars"] * len(steps) * count * rounds / spent


def main() -> None:
    job = json.loads(Path(sys.argv[1]).read_text())
    if job["device"] == "cuda" and not torch.cuda.is_available():
        sys.exit(f"PyTorch {torch.__version__} cannot use the GPU, so it is no peer for it")
    torch.set_flush_denormal(True)  # As XLA does.
    for precision, graphs in job["ways"]:
        steps: list[Step] = [Graph(new_step(job, precision)) for _ in range(graphs)]
        found = speed(job, steps or [new_step(job, precision)])
        # A line each, so that a way which fails does not lose those before it.
        print(json.dumps({"precision": precision, "graphs": graphs, "chars_per_second": found}))


if __name__ == "__main__":
    main()
