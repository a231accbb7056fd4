"""The paper's figures and claims, judged by the recorded runs."""
