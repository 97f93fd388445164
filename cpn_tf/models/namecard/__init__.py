"""The name-card Faster R-CNN: text lines, each classed by its script."""
