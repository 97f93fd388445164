"""The one graph, from encoded bytes to boxes, that Python, the commands and exports share."""
