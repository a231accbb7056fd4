"""Carries users' tasks, operations, curricula, networks and optimizers to workers."""

import sys
from collections.abc import Sequence

import cloudpickle

from lte.runs.behaviour import KINDS, parts
from lte.sweeps.plan import Job


def pack(jobs: Sequence[Job]) -> bytes:
    """Pickles the jobs, with the users' parts that they name. Config files' code goes by value."""
    named = {part for job in jobs for part in parts(job.config)}
    entries = [(k, name, KINDS[k][0][name]) for k, name in named if KINDS[k][0].is_users(name)]
    return cloudpickle.dumps((sys.path, cloudpickle.dumps((jobs, entries))))


def unpack(message: bytes) -> list[Job]:
    """Registers what `pack` packed, and returns the jobs."""
    path, content = cloudpickle.loads(message)
    sys.path += [folder for folder in path if folder not in sys.path]  # For config files' imports.
    jobs, entries = cloudpickle.loads(content)
    for key, name, entry in entries:
        KINDS[key][0][name] = entry
    return jobs
