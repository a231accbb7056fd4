"""Times the paper's LSTM and SGD step in PyTorch, and prints JSON. It needs only torch.

python pytorch_peer.py JOB.json

PyTorch and JAX may bring cuDNN in different packages that write the same files, so on a GPU this
runs in an environment of its own. `nn.LSTM` may not hand every precision to cuDNN, so each is
timed, and the result names the kernel that it got.
"""

import json
import sys
import time
from pathlib import Path
from typing import Any

import torch


def time_steps(job: dict[str, Any], precision: str) -> dict[str, Any]:
    """Returns the speed in one precision, and the name of the LSTM's backward function."""
    device, cells, vocabulary = job["device"], job["cells"], job["vocabulary"]
    torch.backends.cudnn.allow_tf32 = precision == "tf32"
    embed, output = torch.nn.Embedding(vocabulary, cells), torch.nn.Linear(cells, vocabulary)
    lstm = torch.nn.LSTM(cells, cells, num_layers=2)
    dtype = getattr(torch, precision.replace("tf", "float"))
    parameters = list(torch.nn.ModuleList([embed, lstm, output]).to(device, dtype).parameters())
    optimizer = torch.optim.SGD(parameters, lr=0.5)
    inputs, targets, scored = (torch.tensor(x, device=device).long() for x in job["batch"])

    def step() -> str:
        optimizer.zero_grad()
        hidden = lstm(embed(inputs))[0]
        logits = output(hidden).flatten(0, 1)
        losses = torch.nn.functional.cross_entropy(logits, targets.flatten(), reduction="none")
        ((losses * scored.flatten()).sum() / inputs.shape[1]).backward()
        torch.nn.utils.clip_grad_norm_(parameters, 5.0)
        optimizer.step()
        return type(hidden.grad_fn).__name__

    def wait() -> float:
        if device == "cuda":
            torch.cuda.synchronize()
        return time.perf_counter()

    kernel, steps = step(), 0
    began = wait()
    while time.perf_counter() - began < job["seconds"] or not steps:
        step()
        steps += 1
    return {"chars_per_second": job["chars"] * steps / (wait() - began), "kernel": kernel}


def main() -> None:
    job = json.loads(Path(sys.argv[1]).read_text())
    if job["device"] == "cuda" and not torch.cuda.is_available():
        sys.exit(f"PyTorch {torch.__version__} cannot use the GPU, so it is no peer for it")
    torch.set_flush_denormal(True)  # As XLA does.
    print(json.dumps({name: time_steps(job, name) for name in job["precisions"]}))


if __name__ == "__main__":
    main()
