"""The one error that users are meant to see."""


class VascdaskError(Exception):
    """A fault in the input, the settings or the surroundings. Its message is one line that names the cause."""
