"""From labelled sets to batches."""
