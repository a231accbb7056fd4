"""Sweeps: plan a grid of runs, and train it on whatever hardware there is."""
