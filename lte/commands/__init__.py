"""The commands other than `main.py` and `sweep.py`, and what all of them share."""
