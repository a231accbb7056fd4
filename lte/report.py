"""`python -m lte.report`, which is `lte report`."""

from lte.commands import launcher

if __name__ == "__main__":
    launcher.run("report")
