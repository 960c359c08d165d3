"""Learning from a few marked examples, in seconds and without torch."""
