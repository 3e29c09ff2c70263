import gzip
import json
import random

import pytest

from tests.harness.command import write_lines
from tests.rules import brute_force
from tests.rules.streams import background, counts_of, with_rule

BASKETS = [
    ["tea", "milk"],
    ["bread", "jam", "butter"],
    ["tea"],
    ["bread", "jam"],
    ["soap"],
    ["milk", "tea"],
] * 5
ROWS = sorted(
    ((order, item) for order, basket in enumerate(BASKETS) for item in basket), key=lambda row: row[1]
)

GOODS = sorted({item for basket in BASKETS for item in basket})


def marks(yes, no):
    return [",".join(yes if item in basket else no for item in GOODS) for basket in BASKETS]


def lines(texts):
    return "".join(f"{text}\n" for text in texts)


FILES = {
    "lists.jsonl": (lines(map(json.dumps, BASKETS)), []),
    "lists.json": (json.dumps(BASKETS), []),
    "events.jsonl": (lines(json.dumps({"id": n, "cart": {"goods": b}}) for n, b in enumerate(BASKETS)), []),
    "rows.jsonl": (lines(json.dumps({"order_id": order, "sku": item}) for order, item in ROWS), []),
    "spaces.dat": (lines(" ".join(basket) + " " for basket in BASKETS), []),
    "commas.txt": ("\ufeff" + lines(", ".join(basket) + "\r\n" for basket in BASKETS), []),
    "ragged.csv": (lines(",".join(f'"{item}"' for item in basket) for basket in BASKETS), []),
    "padded.csv": (lines(";".join([*basket, "", ""][:3]) for basket in BASKETS), []),
    "titled.csv": (lines(["Sales in March,,", ",,", *map(",".join, BASKETS)]), []),
    "numbered.dat": (lines(" ".join([str(n), *basket]) for n, basket in enumerate(BASKETS)), []),
    "keys.csv": (
        lines(f"T{n * 37 % 101},2026-03-0{n % 3 + 1},{','.join(b)},{n}.50" for n, b in enumerate(BASKETS)),
        [],
    ),
    "orders.csv": (lines(["Order ID;Product;Price", *(f"{order};{item};1,5" for order, item in ROWS)]), []),
    "named.csv": (
        lines(["a,b", *(f"{order},{item}" for order, item in ROWS)]),
        ["--order", "a", "--item", "b"],
    ),
    "items-column.csv": (lines(["TransactionNo,Items", *(f"{order},{item}" for order, item in ROWS)]), []),
    "two-keys.csv": (
        lines(["member,day,item", *(f"{order % 4},{order // 4},{item}" for order, item in ROWS)]),
        ["--order", "member", "--order", "day"],
    ),
    "headerless.csv": (
        lines(f"{order},{item}" for order, item in ROWS),
        ["--header", "none", "--order", "column_1", "--item", "column_2"],
    ),
    "wide.csv": (
        lines(["id,Item 1,Item 2,Item 3", *(f"{n},{','.join(b)}" for n, b in enumerate(BASKETS))]),
        [],
    ),
    "any-wide.csv": (lines(["first,second,third", *map(",".join, BASKETS)]), ["--layout", "wide"]),
    "matrix.csv": (lines([",".join(GOODS), *marks("True", "False")]), []),
    "keyed.csv": (
        lines([",".join(["who", *GOODS]), *(f"p{n},{row}" for n, row in enumerate(marks("1.0", "")))]),
        [],
    ),
    "quantities.csv": (lines([",".join(GOODS), *marks("3", "0")]), ["--layout", "matrix"]),
    "matrix.jsonl": (lines(json.dumps(dict.fromkeys(basket, True)) for basket in BASKETS), []),
    "dense.arff": (
        lines(["@relation r", *(f"@attribute '{g}' {{t}}" for g in GOODS), "@data", *marks("t", "?")]),
        [],
    ),
    "sparse.arff": (
        lines(["% Sparse", "@RELATION r", *(f"@attribute {item} {{0, 1}}" for item in GOODS), "@DATA"])
        + lines("{" + ",".join(f"{n} 1" for n, g in enumerate(GOODS) if g in b) + "}" for b in BASKETS),
        [],
    ),
    "quoted.csv": (lines(f'"{",".join(basket)}"' for basket in BASKETS), []),
    "one-column.csv": (lines(["Products", *(f'"{", ".join(basket)}"' for basket in BASKETS)]), []),
    "in-a-cell.csv": (
        lines(["order_id,items", *(f'{n},"{";".join(b)}"' for n, b in enumerate(BASKETS))]),
        [],
    ),
    "in-a-string.jsonl": (lines(json.dumps({"items": ",".join(basket)}) for basket in BASKETS), []),
    "line-items.jsonl": (
        lines(json.dumps({"lines": [{"sku": one, "qty": 1} for one in b]}) for b in BASKETS),
        [],
    ),
    "receipts.csv": (lines(["Receipt #,Article", *(f"R-{order},{item}" for order, item in ROWS)]), []),
    "numbered-lines.csv": (
        lines(["order_id,item_id,sku", *(f"{order},{n},{item}" for n, (order, item) in enumerate(ROWS))]),
        [],
    ),
    "numbered-line-items.jsonl": (
        lines(
            json.dumps({"line_items": [{"id": 10 * n + k, "title": one} for k, one in enumerate(basket)]})
            for n, basket in enumerate(BASKETS)
        ),
        [],
    ),
    "joined.csv": (
        lines(["n,goods", *(f"1,{'|'.join(basket)}" for basket in BASKETS)]),
        ["--split", "goods=|"],
    ),
}


@pytest.mark.parametrize("name", FILES)
def test_every_form_of_file_gives_the_same_rules(name, stream_nb, tmp_path):
    text, options = FILES[name]
    (path := tmp_path / f"{name}.gz").write_bytes(gzip.compress(text.encode()))
    result = stream_nb("mine", path, "--json", "--all", *options)
    assert "is read as --layout" in result.err
    rules = result.json_lines()
    assert {rule["baskets"] for rule in rules} == {len(BASKETS)}
    assert counts_of(rules) == brute_force.rules(brute_force.itemsets(BASKETS, 0.01), 0.5)


@pytest.mark.parametrize(
    ("rows", "code", "cause"),
    [
        (["Sales in March", *map(",".join, BASKETS)], 0, "add --header 1"),
        ([",".join([*basket, "checked"]) for basket in BASKETS], 0, "such as 'checked'"),
        ([*map(",".join, BASKETS), 'tea,"green', 'figs"'], 0, "a quote is not closed"),
        ([f"{order},{item}" for order, item in ROWS], 1, "--order column_1"),
    ],
)
def test_what_may_not_be_an_item_is_named(rows, code, cause, stream_nb, tmp_path):
    (path := tmp_path / "b.csv").write_text(lines(rows))
    assert cause in stream_nb("mine", path, code=code).err


def test_a_title_and_line_numbers_are_told_from_items_that_are_numbers(stream_nb, tmp_path):
    baskets = [[str(GOODS.index(item)) for item in basket] for basket in BASKETS]
    rows = [" ".join([str(n), *basket]) for n, basket in enumerate(baskets)]
    (path := tmp_path / "b.dat").write_text(lines(["Till export", *rows]))
    rules = stream_nb("mine", path, "--json", "--all").json_lines()
    assert counts_of(rules) == brute_force.rules(brute_force.itemsets(baskets, 0.01), 0.5)
    assert {rule["baskets"] for rule in rules} == {len(BASKETS)}
    assert len(stream_nb("mine", path, "--json", "--all", "--layout", "lines").json_lines()) > len(rules)


def test_codes_keep_their_text_and_a_comma_in_a_name_makes_no_list(stream_nb, tmp_path):
    pairs = {"tea, green": "4.1", "tea, black": "4.10", "figs": "12E3", "soap": 12000}
    rows = [f'{order},"{item}"' for order, pair in enumerate(pairs.items()) for item in pair]
    (path := tmp_path / "sales.csv").write_text(lines(["order_id,sku", *rows]))
    rules = stream_nb("mine", path, "--json", "--all").json_lines()
    assert pairs.items() <= {(rule["antecedent"][0], rule["consequent"][0]) for rule in rules}


@pytest.mark.parametrize(
    ("times", "cause"),
    [
        ([f"2026-03-{day:02}" for day in range(30, 0, -1)], "newest rows first"),
        ([46082 + day for day in range(30)], '"excel" or "seconds"'),
        ([f"{day:02}/03/2026" for day in range(1, 31)], '"%d/%m/%Y" or "%m/%d/%Y"'),
    ],
)
def test_times_that_would_mislead_are_refused(times, cause, stream_nb, tmp_path):
    path = write_lines(tmp_path / "b.jsonl", [{"at": at, "items": ["a"]} for at in times])
    assert cause in stream_nb("mine", path, "--window", "10d", "--slide", "1d", "--time", "at", code=1).err


def test_the_table_is_sorted_and_keeps_item_names_as_text(stream_nb, tmp_path):
    path = write_lines(tmp_path / "b.jsonl", [["[red]\x1b[2J", "b"]] * 10 + [["c", "d"]] * 30)
    result = stream_nb("mine", path, "--top", 1, "--consequent", "b", "--consequent", "d")
    assert result.out.splitlines() == [
        "count  support  confidence  lift  rule",
        "   10   25.00%      100.0%  4.00  [red]\\x1b[2J -> b",
    ]
    assert "40 baskets gave 2 rules" in result.err
    assert stream_nb("mine", path, "--sort", "support", "--json").json_lines()[0]["count"] == 30


def test_a_table_of_unknown_shape_asks_and_can_be_mined_by_field(stream_nb, tmp_path):
    (path := tmp_path / "log.csv").write_text("service,status\n" + "pay,500\ncart,200\nsearch,200\n" * 20)
    assert "--order COLUMN --item COLUMN" in stream_nb("mine", path, code=1).err
    (rule,) = stream_nb("mine", path, "--fields", "*", "--consequent", "status=500", "--json").json_lines()
    assert rule["antecedent"] == ["service=pay"]


@pytest.mark.parametrize("window", [["--window", 3000], ["--window", "50m", "--time", "at"]])
def test_a_replay_prints_the_alerts(window, stream_nb, tmp_path):
    rng = random.Random(0)
    baskets = with_rule(rng, background(rng, 5000), 0.9, 0.1) + with_rule(
        rng, background(rng, 5000), 0.2, 0.1
    )
    path = write_lines(
        tmp_path / "b.jsonl", ({"at": 1_700_000_000 + n, "items": b} for n, b in enumerate(baskets))
    )
    (alert,) = stream_nb("mine", path, *window, "--json").json_lines()
    assert (alert["kind"], alert["antecedent"], alert["consequent"]) == ("disappeared", ["A"], ["B"])
    assert alert["message"] in stream_nb("mine", path, *window).out


def test_bad_lines_are_reported_and_the_rest_is_mined(stream_nb, tmp_path):
    (path := tmp_path / "b.jsonl").write_text('["a","b"]\n["a",\n["c"]\n')
    result = stream_nb("mine", path, "--json", "--all")
    assert "1 record could not be used. The first, at line 2" in result.err
    assert [rule["baskets"] for rule in result.json_lines()] == [2, 2]


def test_accents_are_one_item_however_encoded_and_other_twins_are_named(stream_nb, tmp_path):
    path = write_lines(tmp_path / "b.jsonl", [["cr\u00e8me", "tea"], ["cre\u0300me", "tea"], ["TEA"]])
    result = stream_nb("mine", path, "--json")
    assert [rule["count"] for rule in result.json_lines()] == [2, 2]
    assert "such as 'tea' and 'TEA'" in result.err


@pytest.mark.parametrize("text", ["", "order_id,item\n"])
def test_a_file_without_baskets_says_so(text, stream_nb, tmp_path):
    (path := tmp_path / "b.csv").write_text(text)
    assert "holds no baskets" in stream_nb("mine", path, code=1).err


def test_a_cut_is_reported(stream_nb, tmp_path):
    path = write_lines(tmp_path / "b.jsonl", [list(range(1100)), ["a", "b"], ["a", "b"], ["c"]])
    result = stream_nb("mine", path, "--json")
    assert "Rules below a support of 50%" in result.err
    assert [rule["cut"] for rule in result.json_lines()] == [True, True]


@pytest.mark.parametrize(
    ("options", "code", "cause"),
    [
        (["--min-support", 5], 2, "--min-support"),
        (["--window", "15m"], 2, "--time"),
        (["--window", 10, "--slide", 20], 2, "slide"),
        (["--items", "itmes"], 1, "Did you mean 'items'"),
        (["--order", "nr", "--item", "items"], 1, "no field 'nr'"),
    ],
)
def test_a_mistake_is_named(options, code, cause, stream_nb, tmp_path):
    path = write_lines(tmp_path / "b.jsonl", [{"items": basket} for basket in BASKETS])
    assert cause in stream_nb("mine", path, *options, code=code).err
