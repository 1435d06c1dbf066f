"""The errors that a user is meant to read. Each message names the cause and the way out."""


class InputError(ValueError):
    """A wrong call or bad input. The command line exits 2."""


class RunError(RuntimeError):
    """The input was fine but the work failed. The command line exits 1."""


class MethodError(RunError):
    """A method broke the plugin contract."""


class BlockError(MethodError):
    """A block of features broke it. Every strategy needs the features, so no search can go on."""
