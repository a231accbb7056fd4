"""From text to arrays: splits, tokens and batches."""
