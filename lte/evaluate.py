"""`python -m lte.evaluate`, which is `lte evaluate`."""

from lte.commands import launcher

if __name__ == "__main__":
    launcher.run("evaluate")
