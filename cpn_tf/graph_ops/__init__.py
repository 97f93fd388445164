"""Pieces of the inference graph that all models share."""
