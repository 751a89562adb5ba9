"""Errors that the user can put right."""

import importlib
from types import ModuleType


class TfannError(ValueError):
    """Something that the user can put right. The message gives the place and the remedy."""


class FormulaError(TfannError):
    """Its message is the problem, and below it the formula and a line that points into it."""


class SettingError(TfannError):
    """A key's value cannot be honoured. `Config.placing_errors` adds where the key was set."""

    def __init__(self, key: str, problem: str) -> None:
        super().__init__(key, problem)
        self.key, self.problem = key, problem

    def __str__(self) -> str:
        return f"{self.key} {self.problem}"


def import_extra(module: str, extra: str) -> ModuleType:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise TfannError(
            f"This needs the package {module.partition('.')[0]}, which cannot be imported "
            f'({error}). In tfann\'s source folder, run: pip install ".[{extra}]"'
        ) from error
