"""`python -m lte.generate`, which is `lte generate`."""

from lte.commands import launcher

if __name__ == "__main__":
    launcher.run("generate")
