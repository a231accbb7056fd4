"""`python -m lte.predict`, which is `lte predict`."""

from lte.commands import launcher

if __name__ == "__main__":
    launcher.run("predict")
