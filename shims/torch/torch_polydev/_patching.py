"""Changing another library's functions, once that library is imported."""

import functools
import importlib.util
import sys
from collections.abc import Callable, Sequence
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

Adapter = Callable[[Any], None]
Function = Callable[..., Any]


def replace(owner: Any, name: str) -> Callable[[Function], None]:
    """Replaces `owner.name`, if there is one, by a function that gets the original first."""

    def install(replacement: Function) -> None:
        if (original := getattr(owner, name, None)) is not None:

            @functools.wraps(original)
            def call(*args: Any, **kwargs: Any) -> Any:
                return replacement(original, *args, **kwargs)

            setattr(owner, name, call)

    return install


class _Watcher(MetaPathFinder, Loader):
    """Stands in for one module's loader, until that module has run."""

    def __init__(self, name: str, adapt: Adapter) -> None:
        self._name, self._adapt, self._is_searching = name, adapt, False
        self._loader: Any = None

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: Any = None
    ) -> ModuleSpec | None:
        if name != self._name or self._is_searching:
            return None
        self._is_searching = True
        try:
            spec = importlib.util.find_spec(name)
        finally:
            self._is_searching = False
        if spec is not None and spec.loader is not None:
            self._loader, spec.loader = spec.loader, self
        return spec

    def exec_module(self, module: ModuleType) -> None:
        assert module.__spec__ is not None
        module.__loader__ = module.__spec__.loader = self._loader
        self._loader.exec_module(module)
        self._adapt(module)


def when_imported(name: str) -> Callable[[Adapter], None]:
    """Calls a function with the module `name`: now if it is imported, and else once it is."""

    def watch(adapt: Adapter) -> None:
        if name in sys.modules:
            adapt(sys.modules[name])
        else:
            sys.meta_path.insert(0, _Watcher(name, adapt))

    return watch
