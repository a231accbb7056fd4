from types import SimpleNamespace

import numpy as np
import pytest

from experiments import draw
from experiments.executing import carry
from experiments.paper import pushdown_grid


@pytest.mark.renders
def test_every_figure_is_redrawn_from_the_recorded_results(monkeypatch):
    monkeypatch.setattr(carry, "SUMS", 2)
    drawn = {stem for drawing in draw.DRAWINGS.values() for stem, _ in drawing()}
    stored = (path.relative_to(draw.FIGURES) for path in draw.FIGURES.rglob("*.png"))
    assert drawn == {str(path.with_suffix("")) for path in stored}


def test_a_run_has_budget_left_from_the_first_check_that_solves_its_cell():
    checks = [{"step": s, "validation": {"exact_match": s / 3000}} for s in range(0, 4001, 1000)]
    for kept, left in [(checks, 0.25), (checks[:3], 0)]:
        config = SimpleNamespace(train=SimpleNamespace(max_steps=4000))
        folder = SimpleNamespace(metrics=kept.copy)
        assert pushdown_grid.budget_left(SimpleNamespace(folder=folder, config=config)) == left


def test_both_networks_grids_are_drawn_on_one_scale():
    figures = dict(draw.DRAWINGS["networks"]())
    lstm, pushdown = (figures[f"figure4_exact-{arm}"] for arm in ("LSTM", "pushdown"))
    assert lstm.axes[0].collections[0].get_clim() == pushdown.axes[0].collections[0].get_clim()
    assert "Tested on 3 grid cells" in " ".join(figures["gains"].get_supxlabel().split())
    scaled = ["Scaled down" in " ".join(own.get_supxlabel().split()) for own in (lstm, pushdown)]
    assert scaled == [True, False]  # Another network is no smaller copy of the paper's.


def test_no_strategys_test_score_is_hidden_beneath_anothers():
    [(_, figure)] = draw.DRAWINGS["paper_memorization"]()
    dots = [line for line in figure.axes[0].lines if line.get_marker() == "o"]
    across = [dot.get_transform().transform(dot.get_xydata())[0, 0] for dot in dots]
    assert len(dots) == 12 and min(np.diff(across)[2::3]) > 5  # Pixels, after each third seed.


def test_figure_4_has_the_papers_grid_beside_the_cells_that_ran_with_the_redraw():
    figure = dict(draw.DRAWINGS["figure4"]())["figure4"]
    cells = {axes.get_title(): axes.collections[0].get_array().count() for axes in figure.axes[:3]}
    assert cells == {"baseline": 9, "combined": 9, "combined, redrawn": 2}
    caption = " ".join(figure.get_supxlabel().split())
    assert (
        "2 × 400 cells, bfloat16 products" in caption and "--noconfig.curriculum.redraw" in caption
    )
