"""The errors that users are meant to read."""


class HistolexError(ValueError):
    """Input that cannot be used. The message is one sentence with the cause and the remedy.

    Examples
    --------
    >>> from napari_histolex.tissue import Settings
    >>> try:
    ...     Settings().changed(n_atoms=0)
    ... except HistolexError:
    ...     print("refused")
    refused
    """
