"""Exporting SavedModels, and both ends of TF Serving's REST API."""
