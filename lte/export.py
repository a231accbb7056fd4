"""`python -m lte.export`, which is `lte export`."""

from lte.commands import launcher

if __name__ == "__main__":
    launcher.run("export")
