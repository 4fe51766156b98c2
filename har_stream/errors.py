"""The errors that users can cause. Each says what was found, what was expected and what to do."""


class HarStreamError(Exception):
    """Base of all errors that the command line shows as one message, without a traceback."""


class InputError(HarStreamError, ValueError):
    """Samples, a recording, a message or a setting cannot be used."""


class ModelError(HarStreamError, ValueError):
    """A model file is missing, damaged, foreign or too new."""


class TransportError(HarStreamError):
    """A port, broker or server cannot be reached or refused us."""
