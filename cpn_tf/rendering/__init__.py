"""Rendered training pictures with exact ink boxes."""
