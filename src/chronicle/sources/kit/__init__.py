"""Building blocks that the sources share."""
