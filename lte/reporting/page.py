"""One self-contained HTML page. All text is escaped on its way in."""

import base64
from collections.abc import Iterable
from html import escape
from pathlib import Path
from typing import Any

from lte.reporting.tables import Table
from lte.store import files

_STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; color: #222; background: #fff;
       max-width: 76rem; margin: 2rem auto; padding: 0 1rem; }
h2 { margin-top: 2.2rem; border-bottom: 1px solid #ddd; }
img { display: block; max-width: 100%; max-height: 150vh; margin: 1.2rem 0; zoom: 0.75; }
.table { overflow-x: auto; margin: 0.6rem 0 1.2rem; }
table { border-collapse: collapse; }
caption, summary { text-align: left; font-weight: 600; white-space: nowrap; }
th, td { padding: 0.2rem 1.2rem 0.2rem 0; text-align: left; vertical-align: top;
         border-bottom: 1px solid #e4e4e4; }
th { font-weight: 400; color: #666; }
td { font: 13px/1.5 ui-monospace, monospace; white-space: pre-wrap; }
"""


class Page:
    def __init__(self, title: str) -> None:
        self._parts = [
            '<!doctype html>\n<html lang="en">\n<meta charset="utf-8">',
            '<meta name="viewport" content="width=device-width, initial-scale=1">',
            f"<title>{escape(title)}</title>\n<style>{_STYLE}</style>\n<h1>{escape(title)}</h1>",
        ]

    def heading(self, text: str) -> None:
        self._parts.append(f"<h2>{escape(text)}</h2>")

    def text(self, text: str) -> None:
        self._parts.append(f"<p>{escape(text)}</p>")

    def picture(self, png: Path) -> None:
        data = base64.b64encode(png.read_bytes()).decode()
        self._parts.append(f'<img alt="{escape(png.stem)}" src="data:image/png;base64,{data}">')

    def table(self, table: Table, folded: bool = False) -> None:
        def row(tag: str, cells: Iterable[Any]) -> str:
            return "<tr>" + "".join(f"<{tag}>{escape(str(c))}</{tag}>" for c in cells) + "</tr>"

        title = escape(table.title)
        rows = "\n".join([row("th", table.header), *(row("td", cells) for cells in table.rows)])
        caption = "" if folded else f"<caption>{title}</caption>"
        body = f'<div class="table"><table>{caption}\n{rows}\n</table></div>'
        self._parts.append(
            f"<details><summary>{title}</summary>{body}</details>" if folded else body
        )

    def write(self, path: Path) -> Path:
        files.write_whole(path, "\n".join([*self._parts, "</html>\n"]))
        return path
