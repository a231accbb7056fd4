"""`python -m lte COMMAND`, which is `lte COMMAND`."""

from lte.commands.launcher import run as main

if __name__ == "__main__":
    main()
