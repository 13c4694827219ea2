"""YAML settings files, for the daemon and the trainer alike."""

import difflib
import os
import re
from pathlib import Path
from typing import Any, TypeVar, cast

import msgspec
import yaml
from msgspec import inspect

from samevoice.dsp.errors import SamevoiceError

Schema = TypeVar("Schema", bound=msgspec.Struct)

_MAX_BYTES = 1 << 18
_MAX_VALUES = 20_000  # an alias counts as all that it stands for
_MAX_DEPTH = 20
_MAX_CHARACTERS = 10_000  # in one value
_TEXT_TAGS = {f"tag:yaml.org,2002:{kind}" for kind in ("str", "int", "float", "bool", "timestamp", "value")}


def read_settings(schema: type[Schema], *files: Path | None, **overrides: Any) -> Schema:
    """Later files override earlier ones key by key, and `overrides` that are not None override them all."""
    values: dict[str, Any] = {}
    named = [path for path in files if path]
    for path in named:
        values = _merged(values, _load(path, inspect.type_info(schema)))
    values = _merged(values, {key: value for key, value in overrides.items() if value is not None})
    try:
        return msgspec.convert(values, schema, strict=False, dec_hook=lambda kind, value: kind(value))
    except msgspec.ValidationError as error:
        where = f"{named[-1]}: " if named else ""
        raise SamevoiceError("bad_settings", where + str(error).replace("$.", "")) from error


def _merged(base: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    merged = dict(base)
    for key, value in changes.items():
        both_sections = isinstance(value, dict) and isinstance(base.get(key), dict)
        merged[key] = _merged(base[key], value) if both_sections else value
    return merged


def _load(path: Path, kind: inspect.Type) -> dict[str, Any]:
    from samevoice.offline_train.text_files import read_text  # most commands are given no file, and start sooner

    text = read_text(path, _MAX_BYTES, "bad_settings")
    try:
        if (root := yaml.compose(text, _BoundedLoader)) is None:
            return {}
        values = _value(root, kind, path.parent, "") or {}
        if not isinstance(values, dict):
            raise _fault(root, "settings are lines of the form key: value")
        return values
    except yaml.MarkedYAMLError as error:
        # PyYAML's own message quotes the file, which may hold a secret just there.
        where = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        problem = re.sub(r""" (['"])[^<].{2,}\1""", "", (error.problem or "not YAML")[:500])
        raise SamevoiceError("bad_settings", f"{path}{where}: {problem}") from None
    except (yaml.YAMLError, ValueError, OverflowError):  # the last two are from an escape such as "\Uffffffff"
        raise SamevoiceError("bad_settings", f"{path} has a character that YAML does not allow") from None


def _fault(place: yaml.Node | yaml.Event, problem: str) -> yaml.MarkedYAMLError:
    return yaml.MarkedYAMLError(problem=problem, problem_mark=cast(yaml.Mark, place.start_mark))


class _BoundedLoader(yaml.SafeLoader):
    """Stops as soon as a limit is passed: a few lines of aliases can stand for billions of values."""

    def __init__(self, text: str) -> None:
        super().__init__(text)
        self._depth = self._count = 0
        self._sizes: dict[yaml.Node, int] = {}

    def compose_node(self, parent: yaml.Node | None, index: yaml.Node | int | None) -> yaml.Node:
        event, before = self.peek_event(), self._count  # type: ignore[no-untyped-call]
        if self._depth > _MAX_DEPTH:
            raise _fault(event, f"it is nested more than {_MAX_DEPTH} deep")
        if isinstance(event, yaml.ScalarEvent) and len(event.value) > _MAX_CHARACTERS:
            raise _fault(event, f"a value has more than {_MAX_CHARACTERS:,} characters")
        self._depth += 1
        node = super().compose_node(parent, index)
        self._depth -= 1
        if isinstance(event, yaml.AliasEvent):
            self._count += self._sizes.get(node, _MAX_VALUES)  # one that has no size yet contains itself
        else:
            self._count += 1
            self._sizes[node] = self._count - before
            _check_keys(node)
        if self._count > _MAX_VALUES:
            raise _fault(event, f"it has more than {_MAX_VALUES:,} values, counting those that aliases repeat")
        return node


def _check_keys(node: yaml.Node) -> None:
    seen = set()
    for key, _ in node.value if isinstance(node, yaml.MappingNode) else []:
        if not isinstance(key, yaml.ScalarNode):
            raise _fault(key, "a key must be a plain word")
        if key.value in seen:
            raise _fault(key, "this key comes twice")
        seen.add(key.value)


def _value(node: yaml.Node, kind: inspect.Type, folder: Path, prefix: str) -> Any:
    """The schema says what is text, so that the name 007 is not 7, and what is a path that starts at `folder`."""
    for option in kind.types if isinstance(kind, inspect.UnionType) else [kind]:
        if node.tag in _TEXT_TAGS and isinstance(node, yaml.ScalarNode):
            if isinstance(option, inspect.Metadata) and "location" in (option.extra or {}):
                return _anchored(node.value, folder)
            if isinstance(option, inspect.CustomType) and option.cls is Path:
                return folder / _home_expanded(node.value)
            if isinstance(option, inspect.StrType):
                return node.value
        if isinstance(node, yaml.SequenceNode) and isinstance(option, inspect.ListType | inspect.VarTupleType):
            return [_value(item, option.item_type, folder, prefix) for item in node.value]
        if isinstance(node, yaml.MappingNode) and isinstance(option, inspect.StructType | inspect.DictType):
            yaml.constructor.SafeConstructor().flatten_mapping(node)  # resolves <<
            return {
                key.value: _value(item, _field(option, key, prefix), folder, f"{prefix}{key.value}.")
                for key, item in node.value
            }
    try:
        return yaml.constructor.SafeConstructor().construct_document(node)
    except (ValueError, LookupError, AttributeError, TypeError, OverflowError):  # PyYAML's, as for the date 2026-13-01
        raise _fault(node, "this value cannot be read") from None


def _field(section: inspect.StructType | inspect.DictType, key: yaml.Node, prefix: str) -> inspect.Type:
    if isinstance(section, inspect.DictType):
        return section.value_type
    fields = {field.name: field.type for field in section.fields}
    if key.value in fields:
        return fields[key.value]
    name = re.sub(r"([:= ]).+", r"\1...", key.value[:100])  # `token:SECRET`, without a space, reads as one key
    close = difflib.get_close_matches(name.lower(), fields, 1)
    hint = f"did you mean {prefix}{close[0]}?" if close else f"the settings there are {', '.join(fields)}"
    raise _fault(key, f"there is no setting {prefix}{name}; {hint}")


def _anchored(location: str, folder: Path) -> str:
    """Start a relative path at `folder`, be it bare or within an ipc or SQLite URL."""
    if found := re.fullmatch(r"(ipc://(?!@)|sqlite[+\w]*:///|(?!.*://))(.+)", location):
        return f"{found[1]}{folder.absolute() / _home_expanded(found[2])}"
    return location


def _home_expanded(path: str) -> str:
    return os.path.expanduser(path)  # noqa: PTH111 - pathlib raises for a name such as ~old, where a shell leaves it
