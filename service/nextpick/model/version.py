"""The version format: a manifest, and one plain ``.npy`` file for each array."""

import os
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from nextpick.arrays import Array
from nextpick.errors import ModelError
from nextpick.files import map_array, replacing, save_array
from nextpick.model import format_1
from nextpick.model.checksums import sha256_of
from nextpick.model.components import components_of, model_of, shop_of
from nextpick.model.geometry import Boxes, Geometry, Vectors
from nextpick.model.learned import Embeddings
from nextpick.model.manifest import FILE, FORMAT, Manifest, Provenance, TaskSummary
from nextpick.model.model import Model, check_shop
from nextpick.model.shop import Shop
from nextpick.model.stored import StoredComponents, arrays_of


@dataclass(frozen=True)
class Version:
    manifest: Manifest
    model: Model


def write_version(folder: Path, model: Model, provenance: Provenance) -> Manifest:
    """Fill an empty folder with read-only files."""
    components, checksums = components_of(model), {}
    for name, array in arrays_of(components).items():
        path = folder / f"{name}.npy"
        save_array(path, array)
        _make_read_only(path)
        checksums[path.name] = sha256_of(path)
    created = datetime.now(UTC)
    manifest = Manifest(
        **provenance.model_dump(),
        format=FORMAT,
        version=f"{created:%Y%m%d-%H%M%S}-{os.urandom(3).hex()}",
        created=created,
        tasks={task: _summary(learned) for task, learned in model.embeddings.items()},
        needs=list(components),
        checksums=checksums,
    )
    with replacing(folder / FILE) as file:
        file.write(manifest.dump())
    _make_read_only(folder / FILE)
    return manifest


def read_version(folder: Path) -> Version:
    """Check every file against its checksum and map it. Raises ``ModelError``."""
    manifest = _manifest_in(folder)
    stored = _stored(folder, manifest, list(manifest.checksums))
    model = model_of(stored, {task: _geometry(own) for task, own in manifest.tasks.items()})
    _require_known(manifest.needs, stored)
    return Version(manifest, model)


def read_shop(folder: Path) -> Shop:
    """As ``read_version``, for the shop's own files."""
    manifest = _manifest_in(folder)
    files = [file for file in manifest.checksums if file.startswith("shop.")]
    stored = _stored(folder, manifest, files)
    shop = shop_of(stored)
    check_shop(shop)
    _require_known([name for name in manifest.needs if name.startswith("shop.")], stored)
    return shop


def _require_known(needs: list[str], stored: StoredComponents) -> None:
    if unknown := sorted(set(needs) - stored.known):
        raise ModelError(f"it needs the component {unknown[0]}, which only a later nextpick reads")


def _make_read_only(path: Path) -> None:
    path.chmod(path.stat().st_mode & 0o444)


def _manifest_in(folder: Path) -> Manifest:
    manifest = Manifest.read(folder)
    if manifest.version != folder.name:
        raise ModelError(f"its folder holds version {manifest.version}")
    return manifest


def _stored(folder: Path, manifest: Manifest, files: list[str]) -> StoredComponents:
    arrays = {
        file.removesuffix(".npy"): _checked_array(folder / file, manifest.checksums[file])
        for file in files
    }
    return StoredComponents(format_1.upgrade_arrays(arrays) if manifest.format == 1 else arrays)


def _checked_array(path: Path, expected: str) -> Array:
    try:
        if sha256_of(path) != expected:
            raise ModelError(f"{path.name} does not match its checksum")
        return map_array(path)
    except (OSError, ValueError, EOFError) as error:
        raise ModelError(f"{path.name} cannot be read: {error}") from error


def _summary(learned: Embeddings) -> TaskSummary:
    return TaskSummary(
        entries=len(learned.entries),
        trained_users=int(learned.trained.sum()),
        dimension=learned.dimension,
        geometry=learned.geometry.name,
        **learned.geometry._asdict(),
    )


def _geometry(summary: TaskSummary) -> Geometry:
    return Boxes(summary.beta) if summary.geometry == "boxes" else Vectors()
