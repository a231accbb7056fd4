"""HTML from templates, and the one that shows a prediction or a model in a notebook."""

from pathlib import Path
from typing import Any

import jinja2


def render(template: Path, **values: Any) -> str:
    """Fills an HTML template in, and escapes all text."""
    return jinja2.Template(template.read_text("utf-8"), autoescape=True, trim_blocks=True).render(
        values
    )


def as_html(**shown: Any) -> str:
    """Shows a `prediction` or a `model` in a notebook."""
    return render(Path(__file__).with_suffix(".html"), **shown)
