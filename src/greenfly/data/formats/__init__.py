"""Label formats. Each tool's module gives `RawLabels`; matching them to photos and checking them is shared."""
