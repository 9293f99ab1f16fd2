"""Checks JSON against an SDK's request types. Unlike pydantic, it reads every `Iterable` and refuses unknown keys."""

from collections.abc import Mapping
from functools import cache
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from typing_extensions import NotRequired, Required, TypeAliasType, get_type_hints, is_typeddict  # noqa: UP035

fields = cache(lambda kind: get_type_hints(kind, include_extras=True))


def mismatches(value, kind, at="body"):
    origin, arguments = get_origin(kind) or kind, get_args(kind)
    if isinstance(kind, TypeAliasType):
        return mismatches(value, kind.__value__, at)
    if origin in (Required, NotRequired, Annotated):
        return mismatches(value, arguments[0], at)
    if origin in (Union, UnionType):
        tried = [mismatches(value, choice, at) for choice in arguments]
        return min(tried, key=lambda found: _distance(found, at))
    if kind in (Any, object):
        return []
    if is_typeddict(kind) and isinstance(value, dict):
        return _of_object(value, fields(kind), at)
    if origin is Literal:
        fits = value in arguments
    elif origin in (dict, Mapping):
        fits = isinstance(value, dict)
    elif arguments and isinstance(value, list):
        return [found for n, item in enumerate(value) for found in mismatches(item, arguments[0], f"{at}.{n}")]
    else:
        fits = kind in (str, bool, int, float, NoneType) and type(value) in (kind, int if kind is float else kind)
    return [] if fits else [f"{at}: Input is not valid"]


def _of_object(value, known, at):
    found = [
        f"{at}.{n}: Field required" for n, kind in known.items() if get_origin(kind) is Required and n not in value
    ]
    for name, item in value.items():
        here = f"{at}.{name}"
        found += mismatches(item, known[name], here) if name in known else [f"{here}: Extra inputs are not permitted"]
    return found


def _distance(found, at):
    """The member of a union that was meant is one whose tag fits."""
    return any(line.startswith((f"{at}:", f"{at}.type:", f"{at}.role:")) for line in found), len(found)
