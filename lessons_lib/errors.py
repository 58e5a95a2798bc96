"""The one error that the command line reports without a traceback."""


class InputError(ValueError):
    """Something the user gave cannot be used. The message names the cause and the fix."""
