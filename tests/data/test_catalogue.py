"""What the ``items`` and ``bundles`` tables say is on offer."""

import gzip

import pytest

from nextpick.errors import DataError
from nextpick.terms import MAX_TITLE_LENGTH

SALES = {"user_items.csv": "user_id,item_id\nu,A\nu,B\nv,A\nv,D\n"}
PARTIAL = {"nextpick.toml": "[items]\ncomplete = false"}


def test_a_deleted_product_is_learned_from_and_not_listed(read):
    got = read(SALES | {"items.csv": "item_id\nA\nB\nN\n", "item_tags.csv": "item_id,tag\nT,red"})
    assert ("v", "D") in got.pairs
    assert (got.listed, got.dataset.shop.items.inventory.complete) == (["A", "B", "N"], True)
    assert "2 more are only in other tables, and are not offered unless added" in got.text


@pytest.mark.parametrize("files", [{}, {"items.csv": "item_id\nB\n"} | PARTIAL])
def test_without_a_complete_table_every_id_is_listed(read, files):
    got = read(SALES | files)
    assert (got.listed, got.dataset.shop.items.inventory.complete) == (["A", "B", "D"], False)


def test_sections_make_one_catalogue_and_only_some_state_stock(read):
    settings = '[[items]]\nfile = "stock.csv"\n[[items]]\nfile = "titles.csv"\n'
    files = SALES | {
        "stock.csv": "item_id,available\nA,3\nB,0\nB,2\n",
        "titles.csv": "item_id,title\nA,Ay\nN,New\n",
    }
    got = read(files | {"nextpick.toml": settings})
    inventory = got.dataset.shop.items.inventory
    assert got.listed == ["A", "B", "N"]
    assert inventory.in_stock.tolist() == [True, False, False, False]
    assert inventory.sold_out.tolist() == [False, True, False, False]
    assert not inventory.deleted.any()
    assert read(files | {"nextpick.toml": settings + "complete = false"}).listed == got.items


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"items.csv": "item_id\nB\n"}, r"items.csv covers only 1 of the 4 .*lacks 'A'"),
        (
            {
                "bundles.csv": "bundle_id\nx\n",
                "user_bundles.csv": "user_id,bundle_id\nu,X\n",
                "bundle_items.csv": "bundle_id,item_id\nX,A\n",
            },
            r"bundles.csv covers only 0 of the 1",
        ),
    ],
)
def test_a_table_that_lacks_most_purchases_names_the_setting(read, files, message):
    with pytest.raises(DataError, match=f"{message}.*`complete = false`"):
        read(SALES | files)


def test_half_of_the_purchases_is_enough(read):
    assert read(SALES | {"items.csv": "item_id\nA\n"}).listed == ["A"]


@pytest.mark.parametrize(
    "files",
    [
        {"items.csv": ""},
        {"items.csv": "\n\n"},
        {"items.csv": "item_id,title,available\n"},
        {"items.csv": "item_id,available\n,\nitem_id,available\n"} | PARTIAL,
        {"items.jsonl": ""},
        {"items.parquet": ""},
        {"item_tags.csv": "item_id,tag\n"},
        {"bundle_items.csv": "bundle_id,item_id\n", "bundles.csv": "bundle_id\nX\n"},
        {"user_items.csv": ""},
    ],
)
def test_a_failed_export_is_an_error(read, files):
    with pytest.raises(DataError, match=f"{next(iter(files))} .*failed export"):
        read(SALES | files)


def test_a_shop_without_bundles_may_export_their_headers(read):
    files = {
        "bundles.csv": "bundle_id,title\n",
        "bundle_items.csv": "bundle_id,item_id\n",
        "user_bundles.csv": "user_id,bundle_id\n",
    }
    assert read(SALES | files).bundles == []


WHOLE = "item_id,title,available\nA,Ay,true\nB,Bee,true\n"


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"items.csv": WHOLE + "D,false\n"}, "line 4: fewer cells"),
        ({"items.csv": WHOLE + "D,false\n"} | PARTIAL, "line 4: fewer cells"),
        ({"items.csv": "title,item_id\nAy,A\nBee,B\nDe"}, "line 4: fewer cells"),
        ({"items.csv": "item_id,title\nA,Ay\nD,Tea, green\nB,Bee\n"}, "line 3: more cells"),
        ({"items.csv": 'item_id,title\nA,Ay\nB,Bee\nD,"Tea, gr'}, "line 4: a .*quote"),
        ({"items.csv": WHOLE + "D,Dee,"}, "line 4: .*cut off"),
        ({"items.csv": WHOLE + "D,Dee,fa"}, r"line 4 \('fa'\)"),
        ({"items.jsonl": '{"item_id":"A"}\n{"item_id":"B"}\n{"item_i'}, "line 3: not JSON"),
    ],
)
def test_a_broken_row_never_drops_or_offers_a_product(read, files, message):
    with pytest.raises(DataError, match=message):
        read(SALES | files)


@pytest.mark.parametrize(
    ("name", "row"), [("items.csv.gz", "{}\n"), ("items.jsonl.gz", '{{"item_id":"{}"}}\n')]
)
def test_a_compressed_file_that_was_cut_off(read, name, row):
    ids = ["item_id", "A", "B", *(n * 7919 % 100_003 for n in range(40_000))]
    packed = gzip.compress("".join(map(row.format, ids)).encode())
    with pytest.raises(DataError, match=f"{name} cannot be read"):
        read(SALES | {name: packed[: len(packed) * 3 // 4]})


def test_rows_that_can_lose_nothing_are_no_error(read):
    assert read(SALES | {"items.csv": "item_id,title\nA,Ay\n,No SKU\nB,Bee"}).listed == ["A", "B"]
    assert read(SALES | {"items.csv": "item_id,title\nA\nB,a,b\n"} | PARTIAL).listed == list("ABD")
    assert read(SALES | {"items.csv": WHOLE + "D,Dee,\n,\n"}).available == [True] * 3


def test_the_commonest_title_counts_and_then_the_first(read):
    rows = ["A,?", "A,Heart light", "A,", "A,", "A,", "A,Heart light", "B,Zed", "B,Abe"]
    got = read(SALES | {"items.csv": "\n".join(["item_id,title", *rows, "D," + "é" * 5000])})
    assert got.titles == ["Heart light", "Zed", "é" * MAX_TITLE_LENGTH]
    assert "rows disagree on title or available (2): 'A', 'B'" in got.text
