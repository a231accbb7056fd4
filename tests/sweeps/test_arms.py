import json

import pytest

import lte
from lte.config import override
from lte.reports.gather import gather
from lte.sweeps.plan import make_plan
from lte.training import cost
from tests import helpers

WIDE, GRU = {"model": {"hidden_size": 24}}, {"model": {"name": "gru"}}
PUSHDOWN = {"model": {"name": "pushdown", "num_layers": 1, "options": {"calls": 4, "digits": 4}}}
LIVE = """
import lte

def get_config():
    config = lte.load_config("memorize:smoke")
    config.train.warmup_steps = config.train.get_ref("max_steps") // 10
    with config.unlocked():
        config.sweep = {"lengths": (2, 3), "arms": {
            "twice": {"train": {"max_steps": config.train.get_ref("max_steps") * 2}},
            "plain": {},
            "by length": {"model": {"hidden_size": config.task.get_ref("length") * 4}},
        }}
    return config
"""


def plan(folder, arms, overrides=None, spec="program:smoke"):
    """Plans a sweep of a config with these arms, and then these overrides."""
    config = lte.load_config(spec, {"sweep.seeds": (0, 1)} | ({"sweep.arms": arms} if arms else {}))
    return make_plan(override(config, overrides or {}), folder)


def laid_out(*args):
    (made := plan(*args)).check_folder()
    made.lay_out()
    return made


def test_arms_are_crossed_with_the_axes_in_the_order_given(tmp_path):
    jobs = plan(tmp_path, {"stack": PUSHDOWN, "items": {}, "gru": {"model.name": "gru"}}).jobs
    assert [job.path.name[:-9] for job in jobs] == [
        f"{arm}-length2-nesting1-combined-seed{seed}"
        for arm in ("stack", "items", "gru")
        for seed in (0, 1)
    ]
    assert [job.config.model.name for job in jobs[::2]] == ["pushdown", "lstm", "gru"]


def test_a_plain_dictionary_may_have_arms_alone(tmp_path):
    jobs = make_plan({"sweep": {"arms": {"usual": {}, "gru": GRU}}}, tmp_path).jobs
    assert [job.arm for job in jobs] == ["usual", "gru"]


def test_another_network_does_not_inherit_the_configs_options(tmp_path):
    arms = {"lstm": {"model": {"name": "lstm"}}, "usual": {}}
    jobs = plan(tmp_path, arms, spec="pushdown:smoke").jobs
    assert [sorted(job.config.model.options) for job in jobs[::2]] == [[], ["calls", "digits"]]
    with pytest.raises(lte.UserError, match=r"unknown lstm option .* use sweep\.arms"):
        plan(tmp_path, None, {"sweep.model.name": "lstm,pushdown"}, "pushdown:smoke")


@pytest.mark.parametrize(
    "arms, overrides, message",
    [
        ({"a": WIDE}, {"sweep.model.hidden_size": "8,24"}, "'a': it sets model.hidden_size to 24"),
        ({"a": {"seed": 0}}, {}, "is an axis of the sweep"),
        ({"a": {"model": {"hiden_size": 8}}}, {}, "arm 'a': .* mean 'model.hidden_size'"),
        ({"a": {"model": {"hidden_size": (8, 9)}}}, {}, "arm 'a': .* must be an integer"),
        ({"a": {"model": {"name": "gruu"}}}, {}, "arm 'a': unknown network"),
        ({"a": "gru"}, {}, "arm 'a': expected settings"),
        ({"a": WIDE, "b": WIDE}, {}, "'a' and 'b' have the same settings"),
        ({"a": WIDE, "b": {}}, {"model.hidden_size": 8}, "have the same settings"),
        ({"wide": WIDE}, {"sweep.arms": "widee"}, "Did you mean 'wide'"),
        ({"a": {}}, {"sweep.arms": {}}, "at least one name"),
        *(({name: {}}, {}, "an arm's name must") for name in ("..", "", "a\nb", 3, "a" * 101)),
    ],
)
def test_mistakes(tmp_path, arms, overrides, message):
    with pytest.raises(lte.UserError, match=message):
        plan(tmp_path, arms, overrides)


def test_overrides_reach_every_arm_or_one_and_choose_among_them(command, tmp_path, monkeypatch):
    monkeypatch.setattr(cost, "time_steps", lambda *_: cost.Pace(1.0, 1.0, 1.0))
    (tmp_path / "live.py").write_text(LIVE)
    words = "sweep", f"--config={tmp_path}/live.py", f"--workdir={tmp_path}/sweep", "--dry_run"
    more = "--config.sweep.arms=new,plain", "--config.sweep.arms.new.model.hidden_size=5"
    done = command(*words, *more)
    assert [line.split()[1].split("-")[0] for line in done.out.splitlines()][::2] == [
        "new",
        "plain",
    ]
    assert " parameters, model.hidden_size=5\n" in done.err and not (tmp_path / "sweep").exists()
    jobs = plan(tmp_path, {"wide": WIDE | {"train": {"max_steps": 9}}}, {"train.max_steps": 7}).jobs
    assert {(job.config.train.max_steps, job.config.model.hidden_size) for job in jobs} == {(7, 24)}


def test_a_dry_run_costs_each_network_by_itself(command, tmp_path, monkeypatch):
    """The GRU has a middling number of parameters, but here it takes the most memory and time."""

    def weight(config):
        return 100 if config.model.name == "gru" else 1

    monkeypatch.setattr(cost, "bytes_per_run", lambda config, *_: weight(config) * 10**6)
    monkeypatch.setattr(cost, "time_steps", lambda config, *_: cost.Pace(weight(config), 1, 1))
    words = ["sweep", "--config=program:smoke", f"--workdir={tmp_path}", "--dry_run", "--width=2"]
    words += ["--config.sweep.arms.gru.model.name=gru", "--config.train.max_steps=3600"]
    words += [f"--config.sweep.arms.lstm{n}.model.hidden_size={n}" for n in (4, 24, 32, 48)]
    assert "Memory: about 200.0 MB" in command(*words, "--launcher=slurm").err
    here = command(*words, "--launcher=stack").err
    assert "Memory: about 200.0 MB" in here and "Time: about 4 days" in here  # 104 hours.


def test_references_follow_arms_and_arms_follow_axes(tmp_path):
    (tmp_path / "live.py").write_text(LIVE)
    made = make_plan(lte.load_config(tmp_path / "live.py"), tmp_path / "sweep")
    found = [(job.config.train.warmup_steps, job.config.model.hidden_size) for job in made.jobs]
    assert found == [(8, 16), (8, 16), (4, 16), (4, 16), (4, 8), (4, 12)]
    made.lay_out()
    entries = gather(made.root)
    assert [entry.config for entry in entries] == [job.config for job in made.jobs]
    assert [list(entry.derived) for entry in entries[::2]] == [[], [], ["model.hidden_size"]]


def test_an_arm_is_added_or_renamed_and_no_run_moves(tmp_path):
    before = [job.path for job in laid_out(tmp_path, None).jobs]
    added = laid_out(tmp_path, {"lstm": {}, "wide": WIDE}).jobs
    renamed = laid_out(tmp_path, {"usual": {}, "large": WIDE, "gru": GRU}).jobs
    assert [job.path for job in added[:2]] == before
    assert [job.path for job in renamed[:4]] == [job.path for job in added]
    laid_out(tmp_path, {"wide": {"model": {"hidden_size": 24}, "train": {"max_steps": 80}}})
    assert [job.path for job in laid_out(tmp_path, None).jobs] == before
    names = [entry.arm.name for entry in gather(tmp_path)]
    assert names[::2] == ["usual", "large", "gru", "wide"] and len(names) == 8


def test_a_renamed_arm_keeps_its_place_and_so_stays_the_reference(tmp_path):
    laid_out(tmp_path, {"first": {}, "wide": WIDE, "gru": GRU})
    laid_out(tmp_path, {"usual": {}, "wide": WIDE})
    assert [entry.arm.name for entry in gather(tmp_path)][::2] == ["usual", "wide", "gru"]


def test_an_arm_keeps_its_settings_but_its_limit_may_rise(tmp_path):
    arms = {"short": {}, "long": {"train": {"max_steps": 80}}}
    first = laid_out(tmp_path, arms).jobs
    longer = laid_out(tmp_path, arms, {"sweep.arms.long.train.max_steps": 90}).jobs
    assert [job.path for job in first] == [job.path for job in longer]
    limits = [entry.config.train.max_steps for entry in gather(tmp_path)]
    assert limits == [40, 40, 90, 90]
    with pytest.raises(lte.UserError, match=r"another arm 'long':\n.*hidden_size: 16 in the"):
        laid_out(tmp_path, {"long": WIDE})


def test_hostile_names_make_plain_folders_that_stay_apart(tmp_path):
    names = ["a/b", "a\\b", "a_b", "-rf *", "[<é>]", "/", "長" * 100]
    arms = {name: {"train": {"max_steps": 50 + i}} for i, name in enumerate(names)}
    jobs = laid_out(tmp_path, arms, {"sweep.seeds": 0}).jobs
    assert sorted(job.path for job in jobs) == sorted((tmp_path / "runs").iterdir())
    assert all(job.path.name.replace("-", "_").replace("_", "").isalnum() for job in jobs)
    assert [entry.arm.name for entry in gather(tmp_path)] == names


def test_arms_train_on_their_own_files_and_are_scored_by_name(command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, first in (("ours.txt", 1), ("theirs.txt", 50)):
        lines = (f"print(({a}+{b}))\n" for a in range(first, first + 20) for b in range(1, 9))
        (tmp_path / name).write_text("".join(lines))
    arms = {"ours": {}, "theirs": {"task": {"data": "theirs.txt"}}, "none": {"task": {"data": ""}}}
    toy = {"task.data": "ours.txt", "train.max_steps": 2, "train.optimizer": "adam"}
    config = lte.load_config("addition:smoke", toy | {"sweep.arms": arms, "model.num_layers": 1})
    assert len(lte.run_sweep(config, "sweep", lte.Launch("stack", 1)).done) == 3
    rows = helpers.results(tmp_path / "sweep")
    found = [(row["arm"], row["task.data"].rpartition("/")[2]) for row in rows]
    assert found == [("ours", "ours.txt"), ("theirs", "theirs.txt"), ("none", "")]
    assert "Each arm less" not in (tmp_path / "sweep/report.html").read_text()  # Other questions.
    model = lte.load_model(tmp_path / "sweep" / rows[0]["folder"])
    assert int(rows[0]["parameters"]) == sum(array.size for array in model.params.values())
    done = command("evaluate", "--model=sweep", "--data=ours.txt", "--split=all", "--json")
    assert [own["settings"] for own in json.loads(done.out)["groups"]] == list(arms)
    (tmp_path / "ours.txt").write_text((tmp_path / "theirs.txt").read_text())
    with pytest.raises(lte.UserError, match="have changed"):
        make_plan(config, "sweep").check_folder()
