"""From a photo to its counts, without torch."""
