"""A neural-network regressor for tables."""

from typing import TYPE_CHECKING, Any

from tfann.errors import TfannError

if TYPE_CHECKING:
    from tfann.api import Model, load, suggest, train, tune

__version__ = "0.3.0.dev0"
__all__ = ["Model", "TfannError", "load", "suggest", "train", "tune"]


def __getattr__(name: str) -> Any:
    # Deferred, so that `tfann --help` does not wait for NumPy and Arrow.
    if name in __all__:
        from tfann import api

        return getattr(api, name)
    raise AttributeError(f"module 'tfann' has no attribute {name!r}")
