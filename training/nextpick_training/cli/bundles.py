"""``nextpick bundles``."""

from pathlib import Path
from typing import Annotated

import typer

from nextpick.cli.options import DEFAULT_STORE, StoreOption
from nextpick.errors import DataError, SettingError

app = typer.Typer(
    help="Bundles that are found in the orders.\n\nExample: nextpick bundles suggest suggested.csv"
)


@app.command()
def suggest(
    out: Annotated[Path, typer.Argument(help="The .csv file to write. It must not exist yet.")],
    data: Annotated[
        Path | None, typer.Option(help="Find them in this folder of tables, with no training.")
    ] = None,
    version: Annotated[str | None, typer.Option(help="Default: the active one.")] = None,
    store: StoreOption = DEFAULT_STORE,
) -> None:
    """Write the bundles that training found, with the orders, lift and revenue behind each.

    Example: nextpick bundles suggest suggested.csv
    """
    if out.suffix.lower() != ".csv":
        raise SettingError(f"bundles suggest writes a .csv file, not {out.name}")
    if not out.parent.is_dir():
        raise SettingError(f"cannot write {out}: there is no folder {out.parent}")
    if out.exists():
        raise SettingError(f"{out} exists, and may have been edited; delete it or name another")
    if data and version:
        raise SettingError("give --data or --version, and not both")

    from nextpick.store.store import Store
    from nextpick_training.bundles.suggest import suggestions_in, suggestions_of, write_suggestions

    if data:
        from nextpick_training.data import read_dataset

        dataset = read_dataset(data)[0]
        table = suggestions_in(dataset)
        problem = f"the orders in {data} hold no products that are often enough bought together"
        if len(dataset.shop.bundles):
            problem += ", apart from the bundles that you have already"
    else:
        models = Store(store)
        version = version or models.active()
        table = suggestions_of(models.load_shop(version))
        problem = f"{version} has no found bundles; --data FOLDER looks in your tables"
    if not len(table):
        raise DataError(problem)
    write_suggestions(out, table)
    n_bundles = len(table["bundle_id"].unique())
    print(f"Wrote {n_bundles:,} {'bundle' if n_bundles == 1 else 'bundles'} to {out}")
