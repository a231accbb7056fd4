"""One self-contained HTML page. The template, `page.html`, escapes all text."""

import base64
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from lte.inference.views import render
from lte.reports.figures import style
from lte.reports.outputs import free_stem
from lte.reports.tables import Table
from lte.runs import files


class Page:
    """A report that is built from top to bottom, and then written."""

    def __init__(self, title: str, figures: Path, titles: bool = True) -> None:
        self._figures, self.titles = figures, titles
        self._title, self._parts = title, list[dict[str, Any]]()

    def heading(self, text: str) -> None:
        self._parts.append({"kind": "heading", "text": text})

    def text(self, text: str) -> None:
        self._parts.append({"kind": "text", "text": text})

    def picture(self, png: Path) -> None:
        """Embeds a PNG file."""
        data = base64.b64encode(png.read_bytes()).decode()
        self._parts.append({"kind": "picture", "name": png.stem, "data": data})

    def figure(self, figure: Figure, name: str) -> None:
        """Saves the figure in the folder of figures, and shows it."""
        self.picture(style.save(figure, free_stem(self._figures / name), titles=self.titles))

    def table(self, table: Table, folded: bool = False) -> None:
        """Adds a table. A `folded` one opens on a click."""
        self._parts.append({"kind": "table", "table": table, "folded": folded})

    def write(self, path: Path) -> Path:
        """Writes the page, and returns its path."""
        template = Path(__file__).with_suffix(".html")
        files.write_whole(path, render(template, title=self._title, parts=self._parts))
        return path
