"""The paper's way of answering: read the prompt, and write the answer."""

import functools

from lte.inference.answering.way import Way
from lte.inference.decode import Answers, Questions, read_prompts, write_answers
from lte.model.network import Params


class Direct(Way):
    """The answer follows the prompt at once."""

    def decode(self, params: Params, questions: Questions) -> Answers:
        carry, logits_BV = read_prompts(self.network, params, questions, len(questions.targets))
        read = functools.partial(self.network.read_next, params)
        return write_answers(read, carry, logits_BV, questions.targets)
