"""Where a sweep trains: in this process, in worker processes, on Slurm or on many hosts."""
