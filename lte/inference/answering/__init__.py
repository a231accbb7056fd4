"""The three ways in which a model answers, and the one place where its way is chosen.

`direct.py` is the paper's: the model reads a prompt and writes the answer. In `traced.py` it first
writes the values on the way, and in `worked.py` it works the whole program out before it writes.
`way.py` says what each of them offers.
"""

from lte.config import RunConfig
from lte.data.codec import Codec
from lte.inference.answering.direct import Direct
from lte.inference.answering.traced import Traced, TracedToTheEnd
from lte.inference.answering.way import Way
from lte.inference.answering.worked import Worked
from lte.model import Network
from lte.tasks import Task


def choose_way(config: RunConfig, codec: Codec, task: Task, longest_trace: int) -> Way:
    """Returns the way of a model with this config. `longest_trace` is of those it trained on."""
    network = Network.of(config.model, codec.vocabulary)
    if network.declared.reads_whole:
        return Worked(network, codec, task)
    if not codec.trace:
        return Direct(network, codec, task)
    generated = task.trace.max_chars(config.task.target) + 1 if task.trace else 0
    way = TracedToTheEnd if codec.answer_in_trace else Traced
    return way(network, codec, task, max(longest_trace, generated))
