"""Released programs import these two names from here."""

from cairn_common.places import Places, locate

__all__ = ["Places", "locate"]
