"""Digests of the code that computes a result: ours, and that of the user's own stages."""

import hashlib
import io
import logging
import pickle
import sys
import sysconfig
from collections.abc import Iterator
from functools import cache, cached_property, lru_cache
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np
import soundfile
import soxr
import torch

import phonetorch

LIBRARY_FOLDERS = [sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib")]
# A class from one of these is known by the version.
VERSIONED = ("torch", "torchaudio", "lightning")

log = logging.getLogger("phonetorch")


@cache
def package_digest() -> str:
    """Changes with our source, and with the libraries that compute."""
    package = Path(phonetorch.__file__).parent
    files = [*sorted(package.rglob("*.py")), *package.glob("data/*.yaml")]
    versions = torch.__version__, np.__version__, soundfile.__libsndfile_version__, soxr.__version__
    return hashlib.sha1(b"".join(map(Path.read_bytes, files)) + str(versions).encode()).hexdigest()


def class_digest(kind: Any, launch: str) -> str:
    """Changes with a class's code as it is loaded, and with all that the code refers to.

    A file's digest would not do: a notebook has none, and a file can be edited after its import.
    It is taken once in a launch of a command, since running the code can change what it refers to.
    What cannot be told from an edited twin is named for the launch, and so never reused after it.
    """
    return _digest(kind, launch)


@lru_cache
def _digest(kind: Any, launch: str) -> str:
    buffer = io.BytesIO()
    try:
        package = kind.__module__.partition(".")[0]
        _Describer(buffer, "" if package in VERSIONED else package).dump(kind)
    except Exception:
        log.info("Changes to %s cannot be told, so its results are not reused.", kind.__name__)
        return launch
    return hashlib.sha1(buffer.getvalue()).hexdigest()


class _Describer(pickle.Pickler):
    """Writes the user's classes and functions out whole, where pickle would only name them."""

    def __init__(self, file: io.BytesIO, own_package: str) -> None:
        super().__init__(file)
        # Without a memo, equal values give equal bytes whether or not they are one object.
        self.fast = True
        self.own_package = own_package
        self.seen: dict[int, Any] = {}

    def persistent_id(self, item: Any) -> Any:
        if isinstance(item, set | frozenset):
            return sorted(item, key=repr)
        if isinstance(item, torch.Tensor):
            return [str(item.dtype), item.tolist()]
        if isinstance(item, CodeType):
            return [item.co_code, item.co_consts, item.co_names, item.co_varnames]
        if isinstance(item, property):
            return [item.fget]
        if isinstance(item, cached_property):
            return [item.func]
        if isinstance(item, ModuleType):
            return [item.__name__, self._library(item.__name__)]
        if isinstance(item, type | FunctionType):
            library = self._library(item.__module__)
            if library or id(item) in self.seen:
                return [item.__qualname__, library, getattr(item, "__wrapped__", None)]
            self.seen[id(item)] = item
            return self._class(item) if isinstance(item, type) else self._function(item)
        # Static methods, and functions behind a cache or a compiler.
        if callable(item) or isinstance(item, classmethod):
            return [item.__wrapped__] if hasattr(item, "__wrapped__") else None
        return None

    def _library(self, module: str | None) -> str | None:
        """The name and version of the installed library that holds this module, if one does."""
        name = (module or "").partition(".")[0]
        top = sys.modules.get(name)
        file = Path(getattr(top, "__file__", None) or "")
        installed = any(map(file.is_relative_to, LIBRARY_FOLDERS)) and name != self.own_package
        if installed or name == "phonetorch" or name in sys.stdlib_module_names:
            return f"{name} {getattr(top, '__version__', '')}"
        return None

    @staticmethod
    def _class(kind: type) -> list[Any]:
        def counts(name: str, value: Any) -> bool:
            special = name.startswith(("__", "_abc_"))
            return not special or isinstance(value, FunctionType)

        return [kind.__bases__, {k: v for k, v in sorted(vars(kind).items()) if counts(k, v)}]

    def _function(self, function: FunctionType) -> list[Any]:
        names = sorted(set(_names(function.__code__)))
        used = {name: function.__globals__[name] for name in names if name in function.__globals__}
        closure = [cell.cell_contents for cell in function.__closure__ or ()]
        # The user's own modules, imported at the top or in the function, and those below them.
        candidates = [*used.values(), *closure, *map(sys.modules.get, names)]
        for module in candidates:
            if isinstance(module, ModuleType) and not self._library(module.__name__):
                for name in sorted(vars(module).keys() & names):
                    if (key := f"{module.__name__}.{name}") not in used:
                        used[key] = vars(module)[name]
                        candidates.append(used[key])
        return [function.__code__, function.__defaults__, function.__kwdefaults__, closure, used]


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)
