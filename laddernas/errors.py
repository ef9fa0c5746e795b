"""The one exception that users are meant to read."""


class InputError(ValueError):
    """A file, option or request that cannot be used. The message names the cause and the fix."""
