"""A trained model at work: decoding, scores, predictions, data files and the grid."""
