"""Names from `typing`, for the modules that every search loads.

Importing `typing` itself would add a tenth to the time of `cairn search`.
"""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any as Any
    from typing import Self as Self
else:
    Any = Self = object
