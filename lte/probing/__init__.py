"""Using a trained model: on single programs, on data files, and over a grid."""
