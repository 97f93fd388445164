"""CPN-ENG and CPN-CHS, as published by Zhang et al. (2016). See docs/published-cpn.md."""
