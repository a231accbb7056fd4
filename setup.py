from setuptools import find_packages, setup

setup(
    name="lte",
    version="0.1.0",
    description="Learning to Execute (Zaremba and Sutskever, 2014) in JAX and Flax",
    python_requires=">=3.11",
    # The config files are installed inside the package, so that `--config=program` works anywhere.
    packages=[*find_packages(include=["lte", "lte.*"]), "lte.configs", "lte.models"],
    package_dir={"lte.configs": "configs"},
    package_data={"lte": ["py.typed"], "lte.models": ["*.safetensors"]},
    entry_points={"console_scripts": ["lte = lte.__main__:main"]},
    install_requires=[
        "absl-py>=2.1",
        "cloudpickle>=3.0",
        "flax>=0.12",
        "humanize>=4.9",
        "jax>=0.10",
        "matplotlib>=3.9",
        "ml_collections>=1.1",
        "numpy>=2.1",
        "optax>=0.2.7",
        "orbax-checkpoint>=0.12",
        "psutil>=5.9",
        "safetensors>=0.5",
        "tensorboardX>=2.6.2",
        "tqdm>=4.66",
    ],
    extras_require={
        "cuda": ["jax[cuda12]"],
        "tpu": ["jax[tpu]"],
        "slurm": ["submitit>=1.5"],
        "benchmark": ["torch>=2.4"],
        "dev": ["mypy", "pytest", "pytest-xdist", "ruff", "submitit>=1.5", "tensorboard"],
    },
)
