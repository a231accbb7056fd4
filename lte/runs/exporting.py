"""Loads a model from a run folder, an exported file or a bundled name, and exports one."""

import dataclasses
import json
import os
from pathlib import Path

import jax
import safetensors
import safetensors.numpy

from lte.config import flatten, read_config
from lte.errors import UserError, unknown
from lte.inference.survey import survey
from lte.inference.trained import Model
from lte.log import log
from lte.model import Network
from lte.runs import behaviour, checkpoints, files, upgrade
from lte.runs.bucket import bucket_url, open_workdir
from lte.runs.folder import RunFolder
from lte.runs.progress import Progress

BUNDLED = Path(__file__).parents[1] / "pretrained"
_DEFAULT = "pushdown"
_EXPORTED_EXAMPLES = 20_000  # That a model's experience is measured on, once and for all.
_SIGNATURE = rb'(?s).{8}\{"__metadata__":\{("\w+":"\d+",)*"lte":"\{'


def _assemble(
    config: dict, alphabet: str, arrays: checkpoints.Arrays, notes: dict, stored: dict
) -> Model:
    run = read_config(config)
    codec = run.task.codec_for(alphabet)
    params = checkpoints.from_arrays(arrays, Network.of(run.model, codec.vocabulary).shapes())
    fields = upgrade.model(stored, run, codec, arrays.get("trained_on"))
    return Model(run, codec, params, notes, **fields)


def _from_run(folder: RunFolder, best: bool) -> Model:
    if not folder.config_file.exists():
        raise UserError(f"{folder.path} is not a run folder: it has no config.json")
    config, result = folder.config(), folder.sound_result() or {}
    if (latest := checkpoints.load_latest(folder.checkpoints)) is None:
        raise UserError(f"{folder.path} has no checkpoint. In a callback, use line.model()")
    arrays, progress = latest
    if best and (step := folder.best_checkpoint(Progress.from_json(progress))[0]):
        arrays, progress = checkpoints.load(folder.checkpoints, step)
    elif (logged := folder.metrics()[-1:]) and logged[0]["step"] > progress["step"]:
        note = "%s is at step %d, and these are its last saved weights, from step %d."
        log.warning(note, folder.path, logged[0]["step"], progress["step"])
    prefix = "average-" if config.train.average else "params-"
    arrays = {name.removeprefix(prefix): array for name, array in arrays.items()}
    notes = {"step": progress["step"], "examples_seen": progress["examples"]}
    if result.get("step") == progress["step"] and "stale" not in result:
        notes |= {name: result[name] for name in ("seconds", "device", "test")}
    alphabet = result.get("alphabet") or config.task.codec.alphabet
    model = _assemble(flatten(config), alphabet, arrays, notes, progress)
    behaviour.check_run_model(folder, model)
    return model


def _from_file(path: Path) -> Model:
    try:
        with safetensors.safe_open(path, "numpy") as file:
            metadata = file.metadata() or {}
            arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        version = metadata.get("format_version", "")
        files.check_version(int(version) if version.isdigit() else None, path)
        details = json.loads(metadata["lte"])
    except UserError:
        raise
    except (safetensors.SafetensorError, OSError, KeyError, TypeError, ValueError) as error:
        raise UserError(f"{path} is damaged, or is not an exported model ({error})") from error
    if str(checkpoints.checksum(arrays, details)) != metadata.get("checksum"):
        raise UserError(f"{path} is damaged: its checksum does not match")
    model = _assemble(details["config"], details["alphabet"], arrays, details["notes"], details)
    behaviour.check_exported_model(path, model, details.get("behaviour"))
    return model


def read_model(source: str | os.PathLike | None, best: bool = False) -> Model:
    """Like `load_model`, but leaves the weights on the host."""
    bundled = {path.stem: path for path in BUNDLED.glob("*.safetensors")}
    if source is None:
        return _from_file(bundled[_DEFAULT])
    if bucket_url(source):
        with open_workdir(source) as mirror:
            mirror.pull(checkpoints_of=[mirror.folder])
            return read_model(mirror.folder, best)
    path = files.local_path(source)
    if str(source) in bundled and not RunFolder(path).config_file.exists():
        return _from_file(bundled[str(source)])
    if path.is_dir():
        return _from_run(RunFolder(path), best)
    if path.exists():
        return _from_file(path)
    if str(source).isalpha():
        raise unknown("run folder, file or bundled model", str(source), bundled)
    raise UserError(f"there is no run folder or model file at {source}")


def load_model(source: str | os.PathLike | None = None, best: bool = False) -> Model:
    """Loads a trained model.

    Args:
      source: A run folder, an exported file, or a bundled name; by default `pushdown`.
      best: From a run folder, take the checkpoint that was best on validation data, not the latest.
    """
    model = read_model(source, best)
    name = _DEFAULT if source is None else os.fspath(source)
    return dataclasses.replace(model, params=jax.device_put(model.params), name=name)


def export_model(model: Model, path: str | os.PathLike) -> None:
    """Writes a model as one safetensors file, with a survey of where it is weak."""
    inputs = model.name, BUNDLED / f"{model.name}.safetensors"
    files.check_ours(files.local_path(path), _SIGNATURE, inputs)
    arrays = checkpoints.to_arrays(model.params)
    if model.trained_on is not None and model.trained_on.size:
        arrays["trained_on"] = model.trained_on
    settings = flatten(model.config)
    details = {
        # Where files lay on this machine is nobody else's business.
        "config": settings
        | {key: Path(settings[key]).name for key in ("task.data", "train.init_from")},
        "max_trace": model.max_trace,
        "alphabet": model.codec.alphabet,
        "notes": model.notes,
        "behaviour": behaviour.observe_model(model),
        "primer": model.primer,
        "survey": model.survey or survey(model),
        "shown": model.shown or model.measure_experience(_EXPORTED_EXAMPLES),
    }
    metadata = {
        "format_version": str(files.FORMAT_VERSION),
        "lte": json.dumps(details),
        "checksum": str(checkpoints.checksum(arrays, details)),
    }
    files.write_whole(files.local_path(path), safetensors.numpy.save(arrays, metadata))
