"""The one training loop, for every model and any number of devices."""
