"""Training: the step, the rules around it, and the one loop that runs a stack of runs."""
