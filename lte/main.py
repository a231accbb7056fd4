"""`python -m lte.main`, which is `lte train`."""

from lte.commands import launcher

if __name__ == "__main__":
    launcher.run("train")
