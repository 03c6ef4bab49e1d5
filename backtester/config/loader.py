"""From a YAML file, or a mapping, to validated settings."""

import re
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import Any, TypeAlias, TypeVar

import yaml
from pydantic import BaseModel, ValidationError

from backtester import user_code
from backtester.errors import InputError
from backtester.io import SOURCES
from backtester.settings import SettingError

MAX_BYTES = 1_000_000
MAX_DEPTH = 30
MAX_VALUES = 200_000
"""After aliases are expanded."""
DATA_SUFFIXES = (".csv", ".tsv", ".txt", ".gz", ".zip", ".parquet", ".xlsx", ".xls", ".ods")

Place: TypeAlias = tuple[str | int, ...]
Model = TypeVar("Model", bound=BaseModel)

# Narrower than YAML's own rules, under which the tickers ON, NO, TRUE and 0700 are not text.
WORDS = {"": None, "~": None, "null": None, "true": True, "false": False}
WORDS |= {"True": True, "False": False}
INTEGER = re.compile(r"[-+]?(0|[1-9][0-9]{0,30})")
DECIMAL = re.compile(r"[-+]?(([0-9]+\.[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?|[0-9]+e[-+]?[0-9]+)")


@dataclass(frozen=True)
class Document:
    """A config's plain values, and where each one stands."""

    values: dict[str, Any]
    path: Path | None = None
    lines: dict[Place, int] = field(default_factory=dict)
    inputs: list[Path] = field(default_factory=list)
    """The files that it was found to name."""

    @property
    def folder(self) -> Path:
        """Where its relative paths start."""
        own = (self.path.parent if self.path else Path()).absolute()
        folder = self.values.get("folder")
        return (own / Path(folder).expanduser()).resolve() if isinstance(folder, str) else own

    @property
    def saved_run(self) -> Path | None:
        """The folder of the run whose ``resolved.yaml`` this is."""
        recorded = self.path and self.path.name == "resolved.yaml"
        folder = self.path.parent.absolute() if self.path and recorded else None
        return folder if folder and (folder / "run.json").is_file() else None

    def with_values(self, changes: Mapping[str, Any]) -> "Document":
        """A copy with these dotted keys set."""
        values, lines = self.values, self.lines
        for dotted, value in changes.items():
            values, place = _set(values, dotted, value)
            lines = {at: line for at, line in lines.items() if at[: len(place)] != place}
            lines[place] = 0
        return Document(values, self.path, lines, self.inputs)

    def validate(self, model: type[Model]) -> Model:
        context = {"folder": self.folder, "inputs": self.inputs}
        try:
            return model.model_validate(self.values, context=context)
        except ValidationError as error:
            raise self.located(SettingError.of(error)) from None

    def located(self, error: SettingError) -> InputError:
        """The error, led by the file and line of its setting."""
        if self.path is None:
            return error
        known = (self.lines.get(error.place[:depth]) for depth in range(len(error.place), 0, -1))
        line = next((line for line in known if line is not None), 0)
        return InputError(f"{self.path}{f', line {line}' if line else ''}: {error}")


ConfigSource: TypeAlias = str | PathLike[str] | Mapping[str, Any] | Document


def read_document(source: ConfigSource, assignments: Sequence[str] = ()) -> Document:
    """Read a config, or make one for a file of prices, and apply ``KEY=VALUE`` assignments."""
    user_code.forget()
    if isinstance(source, Document):
        document = source
    elif isinstance(source, Mapping):
        document = Document(dict(source))
    elif isinstance(source, str | PathLike):
        path = Path(source)
        is_data = path.suffix.lower() in DATA_SUFFIXES
        values = {"data": {"prices": path.name}}
        document = Document(values, path) if is_data else read_file(path)
    else:
        raise InputError(f"A config is a path or a dict, not {type(source).__name__}.")
    if document.saved_run:  # The copies serve where the originals are gone.
        user_code.add_to_path(document.saved_run / "modules", len(sys.path))
    for assignment in assignments:
        key, equals, text = assignment.partition("=")
        if not equals or not key.strip():
            raise InputError(f"--set {assignment}: write KEY=VALUE, as in window.length=60.")
        if isinstance(swept := document.values.get("sweep"), Mapping) and key.strip() in swept:
            raise InputError(f"--set {assignment}: that key is swept. Set sweep.{key}=[...].")
        if key.strip() in (sources := [f"data.{each}" for each in SOURCES]):
            document = document.with_values(dict.fromkeys(sources))  # A study has one source.
        document = document.with_values({key.strip(): _Parser(f"--set {key}").parse(text)})
    return document


def read_file(path: Path) -> Document:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(
            f"Cannot read {path}: {error.strerror}. Check the path; `backtester init` writes "
            "example configs."
        ) from None
    if len(content) > MAX_BYTES:
        raise InputError(f"{path} is over 1 MB, too large for a config. Move tables to files.")
    parser = _Parser(str(path))
    values = parser.parse(content)
    if not isinstance(values, dict):
        raise InputError(
            f"{path} holds no settings. A config is YAML with lines of the form `key: value`; "
            "`backtester init` writes examples."
        )
    return Document(values, path, parser.lines)


def _set(values: Any, dotted: str, value: Any, within: Place = ()) -> tuple[dict[str, Any], Place]:
    values = values or {}
    if within[:1] == ("strategies",) and len(within) == 2 and not isinstance(values, Mapping):
        values = {"estimator": values}
    if not isinstance(values, Mapping):
        raise InputError(f"Cannot set {dotted} inside {values!r:.60}. Write that out as a mapping.")
    # A strategy's label, and a sweep's key, may itself hold dots.
    existing = [key for key in values if f"{dotted}.".startswith(f"{key}.")]
    key = max(existing, key=len, default=dotted.partition(".")[0])
    if key == dotted or within == ("sweep",):
        return {**values, dotted: value}, (*within, dotted)
    inner, place = _set(values.get(key), dotted[len(key) + 1 :], value, (*within, key))
    return {**values, key: inner}, place


class _Parser:
    """Builds plain values from PyYAML's nodes, so that no tag can construct an object."""

    def __init__(self, origin: str) -> None:
        self.origin = origin
        self.lines: dict[Place, int] = {}
        self.count = 0

    def parse(self, text: str | bytes) -> Any:
        try:
            node = yaml.compose(text, yaml.BaseLoader)
        except yaml.MarkedYAMLError as error:
            line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
            raise InputError(
                f"{self.origin}{line}: not valid YAML ({error.problem}). Indent with spaces, "
                "close every bracket, and quote text that holds : # * & or %."
            ) from None
        except (yaml.YAMLError, ValueError, OverflowError):
            raise InputError(f"{self.origin} is not UTF-8 text. Save it as UTF-8.") from None
        except RecursionError:
            raise InputError(f"{self.origin} nests over {MAX_DEPTH} deep. Flatten it.") from None
        return None if node is None else self._value(node, ())

    def _value(self, node: yaml.Node, place: Place) -> Any:
        self.count += 1
        if len(place) > MAX_DEPTH:
            raise self._fault(node, f"nests over {MAX_DEPTH} deep. Flatten it.")
        if self.count > MAX_VALUES:
            raise self._fault(node, f"expands to over {MAX_VALUES:,} values. Use fewer aliases.")
        if node.tag.startswith(("!", "tag:yaml.org,2002:python")):
            raise self._fault(node, f"the tag {node.tag} is not supported. Remove it.")
        if isinstance(node, yaml.MappingNode):
            return self._mapping(node, place)
        if isinstance(node, yaml.SequenceNode):
            return [self._value(item, (*place, index)) for index, item in enumerate(node.value)]
        return node.value if getattr(node, "style", None) else _plain_scalar(node.value)

    def _mapping(self, node: yaml.MappingNode, place: Place) -> dict[str, Any]:
        values: dict[str, Any] = {}
        for key, value in node.value:
            if not isinstance(key, yaml.ScalarNode):
                raise self._fault(key, "a key must be plain text. Quote it.")
            if key.value in values:
                first = self.lines[*place, key.value]
                raise self._fault(key, f"'{key.value}' already stands on line {first}. Keep one.")
            self.lines[*place, key.value] = key.start_mark.line + 1
            values[key.value] = self._value(value, (*place, key.value))
        merged = values.pop("<<", [])
        for base in merged if isinstance(merged, list) else [merged]:
            if not isinstance(base, dict):
                raise self._fault(node, "<< merges mappings only. Point it at one.")
            values |= {key: value for key, value in base.items() if key not in values}
        return values

    def _fault(self, node: yaml.Node, cause: str) -> InputError:
        return InputError(f"{self.origin}, line {node.start_mark.line + 1}: {cause}")


def _plain_scalar(text: str) -> Any:
    if INTEGER.fullmatch(text):
        return int(text)
    return float(text) if DECIMAL.fullmatch(text) else WORDS.get(text, text)
