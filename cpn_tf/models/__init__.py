"""One folder for each architecture; `architecture.py` is all that the rest knows of them."""
