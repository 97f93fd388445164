"""Label files in, `LabelledSet` out: see `reading.read_set`."""
