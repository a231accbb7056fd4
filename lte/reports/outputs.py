"""The files that a report writes, and how it knows them from a user's files of the same names."""

from pathlib import Path

from lte.runs import files

_SIGNATURES = {
    "results.csv": b"task,length,nesting,strategy,",
    "curves.csv": b"task,length,nesting,strategy,",
    "report.html": b"<title>Learning to Execute: ",
}
FIGURE_SIGNATURE = "Drawn by lte"  # In the metadata.
_FIGURES = (
    "figure[4-8]*",
    "curves*",
    "shares*",
    "variants*",
    "lengths*",
    "selection.*",
    "selection[2-9].*",
    "generalization.*",
)


def check_figure(path: Path, may_be_old: bool = False) -> None:
    """Refuses to replace a figure that is not ours.

    Stored folders may have unsigned figures. With `may_be_old`, any by Matplotlib counts as ours.
    """
    files.check_ours(path, b"Matplotlib" if may_be_old else FIGURE_SIGNATURE.encode())


def has_old_report(root: Path) -> bool:
    """Tells whether the report here has unsigned figures. Its table then has no validation."""
    table = root / "results.csv"
    return table.exists() and b"validation_" not in table.read_bytes().partition(b"\n")[0]


def check_outputs(root: Path) -> None:
    """An early check, before a sweep or a report. Each figure is checked again as it is saved."""
    for name, signature in _SIGNATURES.items():
        files.check_ours(root / name, signature)
    for path in (path for pattern in _FIGURES for path in root.glob(f"figures/{pattern}")):
        if path.suffix in (".png", ".pdf"):
            check_figure(path, may_be_old=(root / "results.csv").exists())
