"""The files that a report writes, and how it knows them from a user's files of the same names."""

from pathlib import Path

from lte.runs import files

_SIGNATURES = {
    "results.csv": b"task,length,nesting,strategy,",
    "report.html": b"<title>Learning to Execute: ",
}
FIGURE_SIGNATURE = "Drawn by lte"  # In the metadata.
_FIGURES = "figure[4-8]*", "curves*", "shares*", "selection.*", "generalization.*"


def check_outputs(root: Path) -> None:
    """Figures of the first release have no signature, but stand beside its table or its page."""
    for name, signature in _SIGNATURES.items():
        files.check_ours(root / name, signature)
    if not any((root / name).exists() for name in _SIGNATURES):
        for path in (path for pattern in _FIGURES for path in root.glob(f"figures/{pattern}")):
            if path.suffix in (".png", ".pdf"):
                files.check_ours(path, FIGURE_SIGNATURE.encode())
