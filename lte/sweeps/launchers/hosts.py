"""Several hosts that run the same command and share the sweep's folder or bucket."""

import dataclasses
import importlib.util
import os

import jax

from lte.errors import UserError

_WAIT_SECONDS = 30 * 24 * 3600  # For the slowest host. One that dies is noticed within minutes.


def _has_host_to_itself() -> bool:
    """Whether Slurm or Open MPI started one process on each host, and it may use every GPU."""
    tasks, nodes = map(os.environ.get, ("SLURM_NTASKS", "SLURM_STEP_NUM_NODES"))
    alone = os.environ.get("OMPI_COMM_WORLD_LOCAL_SIZE") == "1" or bool(tasks and tasks == nodes)
    return alone and "JAX_LOCAL_DEVICE_IDS" not in os.environ


def _detection_method() -> str | None:
    """Open MPI 5 tells a process where the first host is only through MPI itself."""
    told = {"OMPI_MCA_orte_hnp_uri", "JAX_COORDINATOR_ADDRESS"} & os.environ.keys()
    if "OMPI_COMM_WORLD_SIZE" not in os.environ or told:
        return None
    if not importlib.util.find_spec("mpi4py"):
        raise UserError('under Open MPI 5, JAX needs mpi4py: pip install ".[mpi]"')
    return "mpi4py"


@dataclasses.dataclass(frozen=True)
class Hosts:
    """This host's index, and the number of hosts."""

    index: int = 0
    count: int = 1

    @classmethod
    def join(cls) -> "Hosts":
        """Starts `jax.distributed`, which finds a TPU pod, Slurm or Open MPI by itself."""
        count, index = map(os.environ.get, ("JAX_NUM_PROCESSES", "JAX_PROCESS_ID"))
        method = _detection_method()
        try:
            if not jax.distributed.is_initialized():
                jax.distributed.initialize(
                    num_processes=int(count) if count else None,
                    process_id=int(index) if index else None,
                    local_device_ids=[] if _has_host_to_itself() else None,  # None takes one GPU.
                    cluster_detection_method=method,
                )
        except (ValueError, RuntimeError) as error:
            raise UserError(
                f"cannot join the other hosts ({error}). Outside a TPU pod, Slurm or Open MPI, set "
                "JAX_COORDINATOR_ADDRESS, JAX_NUM_PROCESSES and JAX_PROCESS_ID"
            ) from error
        return cls(jax.process_index(), jax.process_count())

    def meet(self, name: str) -> None:
        """Returns once every host has called this."""
        if self.count > 1:
            from orbax.checkpoint import multihost

            # This barrier waits at the coordinator; a collective on the devices would time out.
            wait = multihost.get_barrier_sync_fn()
            wait(key=f"lte-{name}", timeout_ms=1000 * _WAIT_SECONDS)
