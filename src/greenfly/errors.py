"""The error that is meant for users' eyes."""


class GreenflyError(Exception):
    """Bad input. The message names the file, the cause and the way out."""
