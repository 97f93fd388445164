"""Boxes, results and files: what every other folder builds on. No TensorFlow at import."""
