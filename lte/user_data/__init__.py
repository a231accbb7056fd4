"""Reads users' files of examples, to train on them and to score models on them."""
