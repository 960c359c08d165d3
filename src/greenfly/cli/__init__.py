"""The command line. Each command parses, calls and shows; it imports what is slow only when it runs."""
