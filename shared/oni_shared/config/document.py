"""Reads YAML into plain text values, and remembers the line of each.

Scalars stay text until the model says what they are. So `password: 0123` keeps its zero, `"5432"`
is a port, and a table called `no` is not false.
"""

import re
from pathlib import Path
from typing import Any

import yaml

from oni_shared.config.fields import Place
from oni_shared.config.variables import REFERENCE, NotHereError, value_of
from oni_shared.errors import ConfigError
from oni_shared.text_files import decoded

_MAX_BYTES = 4 * 2**20
_MAX_VALUES = 100_000
_NO_BREAK_SPACE = re.compile(r"^[ -]*(?:\w+: *)?\xa0", re.MULTILINE)
_STANDARD_TAG = "tag:yaml.org,2002:"
_TAB_INDENT = re.compile(r"^[ -]*\t")
_NO_TABS = "YAML does not allow a tab here. Use spaces."
# A mask's group, and a count of dollar signs in its regular expression.
_OF_A_MASK = {"pattern": re.compile(r"[0-9]+"), "match": re.compile(r"[0-9,]+")}
# The shell expands this one when the alert fires.
_LEFT_TO_THE_SHELL = ("alerting", "discard_command")
_NULL_IS_A_CHOICE = ("sink", "empty_string")


class _Loader(yaml.SafeLoader):
    def compose_scalar_node(self, anchor: Any) -> yaml.ScalarNode:
        """YAML would drop the ! of `! audit`, and all of `!!secret`."""
        written = self.peek_event().tag  # type: ignore[no-untyped-call]
        node = super().compose_scalar_node(anchor)
        if written not in (None, *(_STANDARD_TAG + kind for kind in ("str", "int", "bool"))):
            node.tag = "!"
        return node


class Document:
    def __init__(self, path: Path, unused: tuple[Place, ...] = ()) -> None:
        """Read the file. A variable that is not set is no problem in an `unused` section."""
        self.path = path
        self.problems: list[tuple[Place, str]] = []
        self.aliased_sections: set[str | int] = set()
        """The top-level keys under which something is written that another place refers to."""
        self._first_places: dict[yaml.Node, Place] = {}
        self._unused = unused
        self._dropped: set[Place] = set()
        self._lines: dict[Place, int] = {}
        try:
            root = self._compose()
            self.values = {} if root is None else self._plain(root, ())
        except RecursionError:
            raise ConfigError(
                f"{path}: an alias refers to itself, or values nest too deeply. Write them out."
            ) from None

    def line(self, place: Place) -> int:
        """The line of a key or, if it is missing, of the section that lacks it."""
        while place and place not in self._lines:
            place = place[:-1]
        return self._lines.get(place, 1)

    def mentions(self, place: Place) -> bool:
        return place in self._lines

    def describe(self, place: Place, problem: str) -> str:
        name = "".join(f"[{p}]" if isinstance(p, int) else f".{p}" for p in place).lstrip(".")
        return f"{self.path}:{self.line(place)}: {name or 'the file'}: {problem}"

    def _compose(self) -> yaml.Node | None:
        try:
            with self.path.open("rb") as file:
                content = file.read(_MAX_BYTES + 1)
            if len(content) > _MAX_BYTES:
                raise ConfigError(f"{self.path} is over 4 MB. Is it the configuration file?")
            text = decoded(content, self.path, "utf-8", "Save it as UTF-8", ConfigError)
            self._refuse_no_break_spaces(text)
            roots: list[yaml.Node] = [r for r in yaml.compose_all(text, _Loader) if r.value]
        except OSError as error:
            raise ConfigError(
                f"Cannot read the configuration file {self.path}: {error.strerror}. "
                "Name it with -c or $ONI_CONFIG; config.yml.example shows what it holds."
            ) from None
        except yaml.MarkedYAMLError as error:
            # Not str(error): that quotes the line, which may hold a password.
            mark = error.problem_mark or error.context_mark
            lines, advice = {mark.line + 1 if mark else 1}, _syntax_advice(error)
            if advice == _NO_TABS:
                numbered = enumerate(text.splitlines(), 1)
                lines |= {number for number, line in numbered if _TAB_INDENT.match(line)}
            messages = (f"{self.path}:{line}: {advice}" for line in sorted(lines))
            raise ConfigError("\n".join(messages)) from None
        except yaml.reader.ReaderError as error:
            line = text.count("\n", 0, error.position) + 1
            raise ConfigError(
                f"{self.path}:{line}: has a control character. Remove it, and save as UTF-8."
            ) from None
        if len(roots) > 1:
            raise ConfigError(
                f"{self.path}:{roots[1].start_mark.line + 1}: a second YAML document begins here. "
                "Remove the --- above it."
            )
        return roots[0] if roots else None

    def _refuse_no_break_spaces(self, text: str) -> None:
        """Text pasted from a web page has them, and YAML takes them for part of a key."""
        if match := _NO_BREAK_SPACE.search(text):
            line = text.count("\n", 0, match.start()) + 1
            raise ConfigError(f"{self.path}:{line}: has a no-break space. Retype its spaces.")

    def _visit(self, node: yaml.Node, place: Place) -> None:
        if (first := self._first_places.setdefault(node, place))[:1] != place[:1]:
            self.aliased_sections.update(first[:1])

    def _plain(self, node: yaml.Node, place: Place) -> Any:
        self._visit(node, place)
        self._lines.setdefault(place, node.start_mark.line + 1)
        if len(self._lines) > _MAX_VALUES:
            raise ConfigError(f"{self.path} has over {_MAX_VALUES} values. Use table globs.")
        if not node.tag.startswith(_STANDARD_TAG):
            self.problems.append((place, "YAML reads a leading ! as a tag. Put it in quotes."))
            # It keeps its place, so that later items of a list keep their lines.
            return "!"
        if isinstance(node, yaml.MappingNode):
            return self._mapping(node, place)
        if isinstance(node, yaml.SequenceNode):
            items = (item for item in node.value if item.tag != _STANDARD_TAG + "null")
            return [self._plain(item, (*place, n)) for n, item in enumerate(items)]
        if node.tag == _STANDARD_TAG + "null":
            is_word = place == _NULL_IS_A_CHOICE and node.value.lower() == "null"
            return node.value if is_word else None
        if place == _LEFT_TO_THE_SHELL:
            return node.value
        return REFERENCE.sub(lambda match: self._followed(match, place), node.value)

    def _mapping(self, node: yaml.MappingNode, place: Place) -> dict[str, Any]:
        merged: dict[str, Any] = {}
        values: dict[str, Any] = {}
        for key, value in node.value:
            if key.tag == _STANDARD_TAG + "merge":
                for base in value.value if isinstance(value, yaml.SequenceNode) else [value]:
                    if isinstance(base, yaml.MappingNode):
                        self._visit(base, place)
                        merged = self._mapping(base, place) | merged
                continue
            name = key.value if isinstance(key, yaml.ScalarNode) else "?"
            inner = (*place, name)
            if name in values:
                earlier = self._lines[inner]
                self.problems.append((inner, f"repeats the key of line {earlier}. Keep one."))
            self._lines[inner] = key.start_mark.line + 1
            values[name] = self._plain(value, inner)
        return {
            name: value
            for name, value in (merged | values).items()
            if value not in (None, {}) and (*place, name) not in self._dropped
        }

    def _followed(self, reference: re.Match[str], place: Place) -> str:
        own = _OF_A_MASK.get(str(place[-1])) if "transform" in place else None
        if own and own.fullmatch(reference["body"]):
            return reference[0]
        try:
            return value_of(reference)
        except ConfigError as error:
            sections = {unused for unused in self._unused if place[: len(unused)] == unused}
            if sections and isinstance(error, NotHereError):
                self._dropped |= sections
            else:
                self.problems.append((place, str(error)))
            return ""


def _syntax_advice(error: yaml.MarkedYAMLError) -> str:
    problem = error.problem or ""
    if "'\\t'" in problem:
        return _NO_TABS
    if "alias" in problem or "alias" in (error.context or ""):
        return "YAML reads a leading * as an alias. Put the value in quotes."
    if "tag" in problem or "tag" in (error.context or ""):
        return "YAML reads a leading ! as a tag. Put the value in quotes."
    return f"not valid YAML: {problem}. Check the indentation, and quote values with punctuation."
