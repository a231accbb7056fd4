"""Runs a model on examples and scores its answers."""
