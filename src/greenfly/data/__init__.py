"""Labelled photos: formats, checks, splits and augmentation."""
