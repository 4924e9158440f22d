"""What the schema is made of: records, their fields, and the codecs that write and read a field's value."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from importlib import import_module
from typing import Any, NamedTuple, TypeAlias

from covary import _core

Tree: TypeAlias = dict[str, Any]  # JSON values, with arrays and `Opaque` among them
REQUIRED: Any = object()
MOST_QUOTED = 40  # characters of an unknown name


class UnknownError(Exception):
    """A name that a later release may have written."""

    def __init__(self, what: str, name: Any) -> None:
        require(isinstance(name, str))
        super().__init__(f"{what} {name[:MOST_QUOTED]!r}")


class Opaque:
    """A label of a type that the format has no form for."""

    def __init__(self, value: Any) -> None:
        self.value = value


def require(condition: Any) -> None:
    """For what holds of anything that covary saved. Opening reports a failure as corruption."""
    if not condition:
        raise ValueError("inconsistent")


class Codec(ABC):
    @abstractmethod
    def write(self, value: Any, schema: "Schema") -> Any:
        """Its form in a tree."""

    @abstractmethod
    def read(self, stored: Any, schema: "Schema") -> Any:
        """Raises unless `stored` has the form that `write` gives."""


class Field(NamedTuple):
    name: str  # as it is stored
    codec: Codec
    attribute: str = ""  # of today's class, if that has another name
    default: Any = REQUIRED  # in its stored form. It is not written, and it is what an absent field stands for.

    @property
    def source(self) -> str:
        return self.attribute or self.name

    def is_default(self, stored: Any) -> bool:
        return type(stored) is type(self.default) and stored == self.default


class Record:
    """`path` is where today's class lives, under `covary`. Its `unstored` attributes are None once it is opened.
    `check` raises unless the fields of an opened one agree with each other."""

    def __init__(
        self,
        name: str,
        path: str,
        *fields: Field,
        unstored: tuple[str, ...] = (),
        check: Callable[[Any], None] | None = None,
    ) -> None:
        self.name = name
        self.path = f"covary.{path}"
        self.fields = {field.name: field for field in fields}
        self.unstored = unstored
        self.check = check

    def load_class(self) -> Any:
        module, _, name = self.path.rpartition(".")
        return getattr(import_module(module), name)

    def write(self, value: Any, schema: "Schema") -> Tree:
        tree = {"record": self.name}
        for field in self.fields.values():
            stored = field.codec.write(getattr(value, field.source), schema)
            if not field.is_default(stored):
                tree[field.name] = stored
        return tree

    def read(self, tree: Tree, schema: "Schema") -> Any:
        for name in tree:
            if name != "record" and name not in self.fields:
                raise UnknownError(f"in its {self.name} the field", name)
        attributes = dict.fromkeys(self.unstored)
        for field in self.fields.values():
            stored = tree.get(field.name, field.default)
            require(stored is not REQUIRED)
            attributes[field.source] = field.codec.read(stored, schema)
        value = _instance(self.load_class(), attributes)
        if self.check is not None:
            self.check(value)
        return value


class Schema:
    def __init__(self, records: Iterable[Record]) -> None:
        self.records = {record.name: record for record in records}
        self._by_path = {record.path: record for record in self.records.values()}

    def write(self, value: Any) -> Tree:
        kind = type(value)
        record = self._by_path.get(f"{kind.__module__}.{kind.__name__}")
        if record is None:
            raise TypeError(f"{kind.__name__} needs a record in `covary.storage.schema` before it can be stored.")
        return record.write(value, self)

    def read(self, tree: Tree) -> Any:
        return self.record_of(tree).read(tree, self)

    def record_of(self, tree: Tree) -> Record:
        require(type(tree) is dict)
        name = tree["record"]
        if name not in self.records:
            raise UnknownError("the record", name)
        return self.records[name]


def _instance(kind: Any, attributes: dict[str, Any]) -> Any:
    if kind.__module__ != _core.__name__:
        return kind(**attributes)
    value = kind()
    for name, item in attributes.items():
        setattr(value, name, item)
    return value
