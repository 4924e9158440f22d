"""Libraries that are installed only on request."""

from importlib import import_module
from types import ModuleType


def require(module: str, extra: str) -> ModuleType:
    """Imports `module`, or raises an ImportError with the command that installs covary's `extra`."""
    try:
        import_module(module.partition(".")[0])  # first: threads that enter by its submodules can deadlock
        return import_module(module)
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            f"This needs `{(error.name or module).partition('.')[0]}`, which is not installed. "
            f'Install it from your clone of covary with: pip install ".[{extra}]"',
            name=error.name,
        ) from None
