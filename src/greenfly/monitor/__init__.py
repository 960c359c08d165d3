"""From counts to decisions: trends, thresholds and trials."""
