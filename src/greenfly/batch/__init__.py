"""Counting folders: output files, resuming, and Ray."""
