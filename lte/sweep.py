"""`python -m lte.sweep`, which is `lte sweep`."""

from lte.commands import launcher

if __name__ == "__main__":
    launcher.run("sweep")
