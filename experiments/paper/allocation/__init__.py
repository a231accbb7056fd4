"""The hidden state allocation hypothesis: does a model that has seen only easy examples spread them
over its whole state, and reorganize it when they get harder?"""
