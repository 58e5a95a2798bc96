"""The one error that the command line reports without a traceback."""

from lessons_lib.language import translate


class InputError(ValueError):
    """Something the user gave cannot be used. The message names the cause and the fix.

    It is written in English, and shown in the chosen language.
    """

    def __str__(self) -> str:
        return translate(super().__str__())
