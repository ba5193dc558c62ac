"""The `qt` module of Slicer, as a strict proxy over PySide6.

In PythonQt a Qt property is a value and everything else is a call. Keyword arguments, new
attributes and numpy numbers are refused. A misspelt signal, which PythonQt lets pass, raises here.
"""

import enum
import functools
import inspect
import types

import numpy as np
from PySide6 import QtCore, QtGui, QtWidgets


def wrap(value):
    if isinstance(value, list):
        return [wrap(item) for item in value]
    from_qt = any(base.__module__.startswith("PySide6") for base in type(value).__mro__)
    return Proxy(value) if from_qt and not isinstance(value, enum.Enum) else value


def unwrap(value):
    """The PySide object behind a proxy, which is what a test sends its clicks to."""
    if isinstance(value, np.generic | np.ndarray):
        raise ValueError(f"PythonQt cannot convert {type(value)}")
    if isinstance(value, list):
        return [unwrap(item) for item in value]
    return value._target if isinstance(value, Proxy) else value


def _positional(function):
    def call(*arguments):
        return wrap(function(*map(unwrap, arguments)))

    return call


class Proxy:
    def __init__(self, target):
        vars(self)["_target"] = target

    def __getattr__(self, name):
        target = self._target
        if self._is_property(name):
            value = getattr(target, name) if self._declared(name) else target.property(name)
            return wrap(value)
        hidden = hasattr(target, "METHODS") and not hasattr(QtWidgets.QWidget, name)
        if hidden and name not in target.METHODS:
            raise AttributeError(f"{type(target).__name__} has no attribute named {name!r}")
        return _positional(getattr(target, name))

    def __setattr__(self, name, value):
        if self._declared(name):
            setattr(self._target, name, unwrap(value))
        elif not (self._is_property(name) and self._target.setProperty(name, unwrap(value))):
            raise AttributeError(f"cannot set {name!r} of a {type(self._target).__name__}")

    def __eq__(self, other):
        return self._target == unwrap(other)

    def connect(self, signature, slot):
        """Connect a slot, which gets as many of the signal's arguments as it has parameters."""
        target = self._target
        declared = signature in getattr(target, "SIGNALS", ())
        if not declared and target.metaObject().indexOfSignal(signature) < 0:
            raise AttributeError(f"{type(target).__name__} has no signal {signature!r}")
        name, types = signature.rstrip(")").split("(")
        count = len(types.split(",")) if types else 0
        if inspect.isfunction(slot) or inspect.ismethod(slot):
            code = slot.__code__
            if not code.co_flags & inspect.CO_VARARGS:
                count = min(count, code.co_argcount - inspect.ismethod(slot))
        signal = getattr(target, name)[bool] if types == "bool" else getattr(target, name)
        signal.connect(lambda *values: slot(*map(wrap, values[:count])))
        return True

    def _declared(self, name):
        return name in getattr(self._target, "PROPERTIES", ())

    def _is_property(self, name):
        if self._declared(name):
            return True
        if not isinstance(self._target, QtCore.QObject):
            return False
        stand_in = hasattr(self._target, "PROPERTIES")
        return name in _properties(QtWidgets.QWidget if stand_in else type(self._target))


@functools.cache
def _properties(kind):
    meta = kind.staticMetaObject
    return {meta.property(number).name() for number in range(meta.propertyCount())}


class Class:
    """A Qt class: its constructor, enums and static methods."""

    def __init__(self, target):
        self._target = target

    def __call__(self, *arguments):
        return _positional(self._target)(*arguments)

    def __getattr__(self, name):
        value = getattr(self._target, name)
        return value if isinstance(value, enum.Enum) else _positional(value)


def _find(name):
    for module in (QtCore, QtGui, QtWidgets):
        if name.startswith("Q") and hasattr(module, name):
            return Class(getattr(module, name))
    raise AttributeError(name)


qt = types.ModuleType("qt")
qt.__getattr__ = _find
