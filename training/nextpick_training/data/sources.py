"""Which files feed which table, and which of their columns."""

import glob
import json
import os
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Literal

from nextpick.errors import DataError
from nextpick.terms import STANDARD_ATTRIBUTES
from nextpick_training.data.mapping import SETTINGS_FILE, IdRules, TableMapping, read_mappings
from nextpick_training.data.tables import ORDER_COLUMNS, TABLES, Table, name_key
from nextpick_training.data.values import Value, columns_in

Form = Literal["text", "json", "parquet", "workbook", "feed"]

_FORMS: dict[str, Form] = {
    ".csv": "text",
    ".tsv": "text",
    ".jsonl": "json",
    ".ndjson": "json",
    ".parquet": "parquet",
    ".xlsx": "workbook",
    ".xml": "feed",
}
HEADER_ROWS = 50
"""The header is looked for in this many rows from the top."""
ATTRIBUTE = "attribute "
"""Starts the role of a shop's own attribute."""
JOIN_KEY = "key"
"""The role of the column that ``join`` matches."""
_EXTRAS = {"description", *STANDARD_ATTRIBUTES["items"]}


class MissingColumnError(DataError):
    """A file lacks a column that its table needs."""


@dataclass(frozen=True)
class Source:
    """One file, or folder of Parquet parts, as the feed of one table."""

    table: Table
    path: Path
    name: str
    settings: TableMapping
    is_catalogue: bool = False
    """Whether its table lists all the items, or all the bundles, that may be offered."""
    id_rules: IdRules = field(default_factory=IdRules)
    borrows_settings: bool = False
    """Whether its section was written for a table with more columns, and so says more."""
    more_paths: tuple[Path, ...] = ()
    """The other JSON Lines or Parquet files that its pattern matches. They share their columns."""
    joined: tuple["Source", ...] = ()
    """The files that ``join`` names."""

    @property
    def form(self) -> Form:
        if self.path.is_dir():
            return "parquet"
        # BigQuery gives JSON Lines this ending. So do other things, so a section must name it.
        suffix = _suffix(self.path)
        return "json" if suffix == ".json" else _FORMS.get(suffix, "text")

    @property
    def paths(self) -> list[Path]:
        return [self.path, *self.more_paths]

    def values(self) -> dict[str, Value]:
        """Where each *role* comes from: a column of the table, or an attribute."""
        named = {role: getattr(self.settings, role) for role in self.table.columns}
        values = {role: value or role for role, value in named.items() if value != ""}
        # With `tag = "price"`, say, that column holds tags, and is not read as prices too.
        taken = {name_key(name) for name in named.values() if isinstance(name, str)}
        for role in (*ORDER_COLUMNS, "description"):
            if role in values and not named[role] and name_key(role) in taken:
                del values[role]
        return values | {ATTRIBUTE + name: own for name, own in self.settings.attributes.items()}

    def wanted(self) -> dict[str, str]:
        """The names in the file, by role."""
        own = {role: name for role, name in self.named().items() if not self.joined_as(name)}
        return own | ({JOIN_KEY: self.settings.join.key} if self.settings.join else {})

    def joined_as(self, name: str) -> str | None:
        """The name as ``join`` spells it, if it is another file's column."""
        columns = self.settings.join.columns if self.settings.join else []
        return next((own for own in columns if name_key(own) == name_key(name)), None)

    def named(self) -> dict[str, str]:
        """The columns to read, by role. Where a role needs several, each has a ``part_role``."""
        settings = self.settings
        wanted: dict[str, str] = {}
        for role, value in self.values().items():
            wanted |= zip(_parts(role, value), columns_in(value), strict=True)
        filters = [*settings.keep, *settings.drop, *settings.at_least]
        wanted |= {filter_role(name): name for name in filters}
        keys = [name for value in settings.row_keys() for name in columns_in(value)]
        return wanted | {part_role("key", name): name for name in keys}

    def parts(self, role: str) -> list[str]:
        """The roles in ``wanted`` that this one is made from."""
        value = self.values().get(role)
        return [] if value is None else _parts(role, value)

    def is_extra(self, role: str) -> bool:
        """Whether no setting asks for it, and training can do without it."""
        return role in _EXTRAS and not getattr(self.settings, role)

    def unmet(self, fields: Sequence[str]) -> list[str]:
        """Of a file whose records leave out what is empty, the fields to be taken as empty.

        A feed has no sale price on a day with no sale. Those are the parts of a value that has
        another part to go by. What is available is never guessed.
        """
        unmet = []
        for role, value in self.values().items():
            missing = [name for name in columns_in(value) if not places_of(name, fields)]
            if role != "available" and len(missing) < len(columns_in(value)):
                unmet += missing
        return list(dict.fromkeys(unmet))

    def is_header(self, row: Sequence[str]) -> bool:
        """Whether a row has every required column's name."""
        return self._roles_in(row) >= self._required_roles

    def header_rank(self, row: Sequence[str]) -> tuple[bool, int, int]:
        """Highest for the header. Where no row is one, for the best row to show in the error."""
        is_header = self.is_header(row)
        n_filled = sum(bool(cell.strip()) for cell in row)
        return is_header, len(self._roles_in(row)), 0 if is_header else n_filled

    def match(self, header: Sequence[str]) -> dict[str, int]:
        """The place in ``header`` of each wanted column that it has."""
        places = {}
        missing = []
        for role, name in self.wanted().items():
            found = places_of(name, header)
            if len(found) > 1 and self.is_extra(role):
                continue  # The report lists both as ignored.
            if len(found) > 1:
                twins = " and ".join(repr(header[at]) for at in found)
                raise DataError(f"{self.name}: both {twins} could be {name}; rename one")
            if found:
                places[role] = found[0]
            elif role not in self.table.optional or getattr(self.settings, role):
                missing.append(role)
        if missing:
            raise self._missing(missing, header)
        return places

    def advice(self, *lines: str) -> str:
        """How to add these settings for this file, on one line."""
        section = [self.table.section, f"file = {_quoted(self.name)}"]
        if self.settings.model_fields_set:
            return f"in {SETTINGS_FILE}, under {_code(section[:1])}, set {_code(lines)}"
        return f"add these lines to {SETTINGS_FILE}: {_code([*section, *lines])}"

    @cached_property
    def _wanted_keys(self) -> dict[str, str]:
        """Kept, since the search for a header asks for them at every row."""
        return {role: name_key(name) for role, name in self.wanted().items()}

    @cached_property
    def _required_roles(self) -> set[str]:
        required = {part for role in self.table.required for part in self.parts(role)}
        return required & self._wanted_keys.keys()

    def _roles_in(self, row: Sequence[str]) -> set[str]:
        keys = set(map(name_key, row))
        return {role for role, key in self._wanted_keys.items() if key in keys}

    def _missing(self, roles: list[str], header: Sequence[str]) -> DataError:
        names = " or ".join(dict.fromkeys(repr(self.wanted()[role]) for role in roles))
        found = ", ".join(repr(cell.strip()[:40]) for cell in header[:30] if cell.strip())
        lines = [f'{role} = "COLUMN"' for role in roles if role in self.table.columns]
        fix = self.advice(*lines) if lines else f"mend {self.table.section} in {SETTINGS_FILE}"
        problem = f"{self.name} has no column {names} (found {found or 'none'})"
        return MissingColumnError(f"{problem}; {fix}")


def places_of(name: str, header: Sequence[str]) -> list[int]:
    """Of the columns with exactly this name, or else of those with another spelling of it."""
    alike = [at for at, cell in enumerate(header) if name_key(cell) == name_key(name)]
    return [at for at in alike if header[at].strip() == name] or alike


def part_role(role: str, column: str) -> str:
    return f"{role}\n{column}"


def whole_role(part: str) -> str:
    return part.partition("\n")[0]


def filter_role(column: str) -> str:
    return part_role("filter", column)


def _parts(role: str, value: Value) -> list[str]:
    if isinstance(value, str):
        return [role]
    return [part_role(role, column) for column in columns_in(value)]


def find_sources(folder: Path) -> list[Source]:
    """The files that training reads. No table is opened."""
    if not folder.is_dir():
        raise DataError(f"{folder} is not a folder" if folder.exists() else f"{folder} is missing")
    mappings = read_mappings(folder)
    files = table_files(folder)
    sources = []
    for table in TABLES.values():
        if table.held_out:
            continue
        own = [path for path in files if is_named(path, table)]
        sections = mappings.sections.get(table.name, [TableMapping()] if own else [])
        is_catalogue = table.lists_entries and all(section.complete for section in sections)
        for section in sections:
            if section.file and (matches := _matches(folder, section.file)):
                whole = Source(table, matches[0], section.file, section, is_catalogue, mappings.ids)
                sources += _sources_of_pattern(whole, folder, matches)
                continue
            paths = [folder / section.file] if section.file else own
            if len(paths) > 1:
                raise DataError(
                    f"{' and '.join(path.name for path in paths)} could each be {table.name}; "
                    f"remove one, or give each that counts a section in {SETTINGS_FILE}: "
                    + _code([table.section, f"file = {_quoted(paths[0].name)}"])
                )
            if not paths or not paths[0].exists():
                raise DataError(
                    f"{SETTINGS_FILE}, {table.section}: there is no file "
                    f"{section.file or table.name!r} (found {_listing(folder)})"
                )
            name = section.file or paths[0].name
            sources.append(Source(table, paths[0], name, section, is_catalogue, mappings.ids))
    return [_with_joined(source, folder) for source in sources]


def _with_joined(source: Source, folder: Path) -> Source:
    if not (join := source.settings.join):
        return source
    whole = Source(Table(source.table.name, ()), folder / join.file, join.file, join.section())
    if matches := _matches(folder, join.file):
        parts = _sources_of_pattern(replace(whole, path=matches[0]), folder, matches)
        return replace(source, joined=tuple(parts))
    if not whole.path.exists():
        raise DataError(
            f"{SETTINGS_FILE}, {source.table.section}: there is no file {join.file!r} to join "
            f"(found {_listing(folder)})"
        )
    return replace(source, joined=(whole,))


def _matches(folder: Path, file: str) -> list[Path]:
    """Where ``file`` has a ``*`` and is no file's own name, the files that it stands for."""
    if "*" not in file or (folder / file).exists():
        return []
    pattern = "*".join(map(glob.escape, file.split("*")))
    paths = sorted(folder / name for name in glob.glob(pattern, root_dir=folder))  # noqa: PTH207
    return [path for path in paths if path.is_file() and not path.name.startswith("~$")]


def _sources_of_pattern(whole: Source, folder: Path, paths: list[Path]) -> list[Source]:
    """One day's events may lack a field that others have, so such files are read as one."""
    if (
        whole.form in ("json", "parquet")
        and len({tuple(path.suffixes[-1:]) for path in paths}) == 1
    ):
        return [replace(whole, more_paths=tuple(paths[1:]))]
    return [replace(whole, path=path, name=os.path.relpath(path, folder)) for path in paths]


def lone_source(file: Path, table: Table) -> Source:
    """One file, with the settings of a section beside it that names it, if there is one."""
    if not file.exists():
        raise DataError(f"{file} is missing")
    mappings = read_mappings(file.parent)
    sections = [
        (TABLES[name], section)
        for name, group in mappings.sections.items()
        for section in group
        if set(table.required) <= set(TABLES[name].required)
        if (
            file in [file.parent / section.file, *_matches(file.parent, section.file)]
            if section.file
            else is_named(file, TABLES[name])
        )
    ]
    written_for, section = sections[0] if sections else (table, TableMapping())
    source = Source(
        table,
        file,
        file.name,
        section,
        id_rules=mappings.ids,
        borrows_settings=written_for != table,
    )
    return _with_joined(source, file.parent)


def missing_table(folder: Path, table: Table, why: str) -> DataError:
    lines = [table.section, 'file = "FILE"', *(f'{c} = "COLUMN"' for c in table.required)]
    return DataError(
        f"{folder} {why} (found {_listing(folder)}); add {table.name}.csv, "
        f"or add these lines to {SETTINGS_FILE}: {_code(lines)}"
    )


def table_files(folder: Path) -> list[Path]:
    """What in a folder has the form of a table."""
    return [
        path
        for path in sorted(folder.iterdir())
        if not path.name.startswith((".", "~$"))
        if (any(path.rglob("*.parquet")) if path.is_dir() else _suffix(path) in _FORMS)
    ]


def unread_files(folder: Path, sources: list[Source]) -> list[str]:
    """What has the form or the name of a table, and feeds none."""
    names = set(map(name_key, TABLES))
    named = [path for path in folder.iterdir() if name_key(path.name.partition(".")[0]) in names]
    read = {path for source in sources for own in (source, *source.joined) for path in own.paths}
    unread = {*table_files(folder), *named} - read
    return sorted(path.name for path in unread if not path.name.startswith("~$"))


def is_named(path: Path, table: Table) -> bool:
    stem = path.name.lower().removesuffix(".gz")
    if _suffix(path) in _FORMS:
        stem = stem.removesuffix(_suffix(path))
    return name_key(stem) == name_key(table.name)


def _suffix(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def _listing(folder: Path) -> str:
    names = sorted(path.name for path in folder.iterdir() if not path.name.startswith("."))
    return ", ".join(names[:20] + ["..."] * (len(names) > 20)) or "nothing"


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


def _code(lines: Sequence[str]) -> str:
    return " ".join(f"`{line}`" for line in lines)
