import numpy as np
import pytest

import lte
from lte.sweeps.plan import make_plan
from tests.helpers import final_arrays, finish, start

# The rule fires at every check, so runs change level and rate, and end, at different steps.
PAPER = {
    "model.hidden_size": 8,
    "train.batch_size": 4,
    "train.check_every": 5,
    "train.min_rate": 0.3,
}
PAPER |= {"curriculum.threshold": 0, "eval.test_examples": 64, "sweep.lengths": "2,3"}
PAPER |= {"sweep.train.max_steps": "13,100", "sweep.train.learning_rate": "0.5,1e38"}
SOAP = {
    "sweep.lengths": "2",
    "sweep.train.max_steps": "8,10",
    "sweep.train.learning_rate": "0.004,1e30",
}


@pytest.mark.parametrize(
    "spec, overrides, devices, width",
    [("figure4", PAPER, 2, 4), ("figure4:smoke", SOAP, 1, 4)],
    ids=["sgd", "soap"],
)
@pytest.mark.slow
def test_stacked_runs_agree_with_lone_ones_beside_diverging_neighbours(
    tmp_path, spec, overrides, devices, width
):
    overrides = overrides | {"sweep.nestings": "1", "sweep.strategies": "combined"}
    words = [
        f"--config={spec}",
        f"--workdir={tmp_path}/sweep",
        "--launcher=stack",
        f"--width={width}",
    ]
    words += [f"--config.{key}={value}" for key, value in overrides.items()]
    finish(start("lte.sweep", *words, env={"JAX_NUM_CPU_DEVICES": str(devices)}), 1)
    for job in make_plan(lte.load_config(spec, overrides), tmp_path / "sweep").jobs:
        if job.config.train.learning_rate > 1:
            assert "NaN" in job.folder.failure()
            continue
        alone = lte.train(job.config, tmp_path / job.path.name)
        for key in ("step", "examples_seen", "stop_reason"):
            assert job.folder.result()[key] == alone[key]
        stacked, lone = final_arrays(job.path), final_arrays(tmp_path / job.path.name)
        for name in (name for name in lone if name.startswith(("params", "carry"))):
            np.testing.assert_allclose(stacked[name], lone[name], atol=1e-4)
