"""From photos with positions to spray maps."""
