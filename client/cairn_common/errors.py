"""The errors that the daemon raises too. `cairn_client.errors` has the whole tree."""


class CairnError(Exception):
    pass


class DaemonUnavailable(CairnError):
    """The request was never sent."""
