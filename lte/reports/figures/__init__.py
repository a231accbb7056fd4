"""Figures. Each function takes results and returns a Matplotlib figure."""
