"""Scores a Hugging Face model on the paper's grid, or on programs with real loops, and draws that.

pip install torch transformers
python examples/language_model.py --model=HuggingFaceTB/SmolLM2-135M-Instruct
"""

import json
from collections.abc import Callable
from pathlib import Path

from absl import flags

import lte
from lte.commands import absl_app
from lte.reports.figures import heatmaps, style
from lte.runs import files

FLAGS = flags.FLAGS
PROMPT = "What does this Python program print? Reply with the number alone.\n\n{program}"
# The reply is begun for the model, so that it answers at once. The space after these words is left
# to it, because tokenizers join a space to the minus sign or the digits that follow.
REPLY = "It prints"
BATCH, NEW_TOKENS = 10, 32
GRIDS = {"paper": ((4, 5, 6), (1, 2, 3)), "imperative": ((1, 2, 4), (2, 4, 8))}
SPECIAL_TOKENS = "bos_token_id", "eos_token_id", "pad_token_id", "decoder_start_token_id"
KEPT = (
    "length",
    "nesting",
    "examples",
    "exact_match",
    "extracted_match",
    "literal_answers",
    "computed",
)


def prompted(name: str) -> Callable[[list[str]], list[str]]:
    """Loads a model, and returns a function from programs to its greedy replies."""
    import transformers
    from tqdm import trange

    tokenizer = transformers.AutoTokenizer.from_pretrained(name, padding_side="left")
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
    has_encoder = transformers.AutoConfig.from_pretrained(name).is_encoder_decoder
    kind = transformers.AutoModelForSeq2SeqLM if has_encoder else transformers.AutoModelForCausalLM
    model = kind.from_pretrained(name, dtype="float32")
    # A model's own settings may penalize repetition, and so the copying of digits. Only its special
    # tokens are kept.
    tokens = {k: v for k, v in vars(model.generation_config).items() if k in SPECIAL_TOKENS}
    model.generation_config = transformers.GenerationConfig(max_new_tokens=NEW_TOKENS, **tokens)

    def text_for(program: str) -> str:
        question = PROMPT.format(program=program)
        if not tokenizer.chat_template:
            return question if has_encoder else f"{question}\n\n{REPLY}"
        chat = [{"role": "user", "content": question}]
        return (
            tokenizer.apply_chat_template(chat, tokenize=False, add_generation_prompt=True) + REPLY
        )

    def answer(programs: list[str]) -> list[str]:
        replies = []
        for start in trange(0, len(programs), BATCH, disable=None):
            texts = [text_for(program) for program in programs[start : start + BATCH]]
            is_plain = not tokenizer.chat_template  # A template has its own start token.
            inputs = tokenizer(
                texts, return_tensors="pt", padding=True, add_special_tokens=is_plain
            )
            output = model.generate(**inputs)
            written = output if has_encoder else output[:, inputs["input_ids"].shape[1] :]
            replies += tokenizer.batch_decode(written, skip_special_tokens=True)
        return replies

    return answer


def define_flags() -> None:
    flags.DEFINE_string(
        "model", None, "A name on the Hugging Face Hub, or a folder.", required=True
    )
    flags.DEFINE_enum("generator", "paper", [*GRIDS], "The programs: paper or imperative.")
    flags.DEFINE_string("beside", None, "A model of ours to draw too; for the paper's, program.")
    flags.DEFINE_integer("count", 50, "Test programs in each cell.")
    flags.DEFINE_string("output", "language_model", "The name of the PNG and the JSON to write.")


def main(argv: list[str]) -> None:
    record, start = Path(f"{FLAGS.output}.json"), rb'\{\n "prompt": '
    files.check_ours(record, start)
    grid = *GRIDS[FLAGS.generator], FLAGS.count, FLAGS.generator
    beside = FLAGS.beside or ("program" if FLAGS.generator == "paper" else None)
    ours = [lte.evaluate_grid(beside, *grid)] if beside else []
    theirs = lte.evaluate_grid(prompted(FLAGS.model), *grid)
    grids = [theirs | {"model": FLAGS.model}, *ours]
    cells = {
        own["model"]: [{k: cell[k] for k in KEPT if k in cell} for cell in own["cells"]]
        for own in grids
    }
    files.write_whole(
        record, json.dumps({"prompt": PROMPT, "reply": REPLY} | cells, indent=1) + "\n"
    )
    print(record, style.save(heatmaps.side_by_side(grids, theirs), Path(FLAGS.output), ["png"]))


if __name__ == "__main__":
    absl_app.run(main, define_flags)
