"""Files as people save them give the values of the clean file."""

import gzip
import json
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import DATA, needs_public_data, process, program

from tfann import TfannError
from tfann.config.reading import read_config
from tfann.schema.survey import survey
from tfann.tables.sample import read_sample

CLEAN = pd.DataFrame(
    {
        "température": np.arange(30) * 1.25 - 7,
        "load": 1000.5 + 37 * (np.arange(30) % 7),
        "alloy": ["steel", "red brass", "tin"] * 10,
        "y": np.arange(30) % 11 / 8,
    }
)
TEXT = CLEAN.to_csv(index=False, lineterminator="\n")
HEADER, BODY = TEXT.split("\n", 1)


def profiles(path, **settings):
    return survey(path, read_config(**settings)).profiles


def assert_clean(path, names=tuple(CLEAN), **settings):
    found = profiles(path, **settings)
    assert [p.column.name for p in found] == list(names) and not any(p.problem for p in found)
    for profile, (_, cells) in zip(found, CLEAN.items(), strict=True):
        assert [profile.column.show(v) for v in profile.values] == [
            c if isinstance(c, str) else f"{c:g}" for c in cells
        ]


HABITS = {
    "semicolons and commas": CLEAN.to_csv(index=False, sep=";", decimal=","),
    "quoted commas": CLEAN.to_csv(index=False, decimal=","),
    "tabs": CLEAN.to_csv(index=False, sep="\t"),
    "spaces": CLEAN.to_csv(index=False, sep=" ").replace(" -", "   -"),
    "numpy header": "# " + CLEAN.to_csv(index=False, sep=" "),
    "crlf": TEXT.replace("\n", "\r\n"),
    "cr": TEXT.replace("\n", "\r"),
    "title": "Run 7, bench B\n\n" + TEXT,
    "metadata": "Exported,2024-01-05,,\nOperator,A,,\n,,,\n" + TEXT,
    "group names": "inputs,,,result\n" + TEXT,
    "units": f"{HEADER}\n°C,kN,-,mm\n{BODY}",
    "no units": f"{HEADER}\n-,-,,-\n{BODY}",
    "empty rows": TEXT.replace("\n", "\n\n", 4) + ",,,\n   \n",
    "empty column": "".join(f",{line}\n" for line in TEXT.splitlines()),
    "trailing separator": HEADER + "\n" + BODY.replace("\n", ",\n"),
    "padding": CLEAN.to_csv(index=False, quoting=2).replace(",", " , "),
    "sep line": "sep=;\n" + CLEAN.to_csv(index=False, sep=";"),
    "statistics": TEXT + "Mean,1100,,0.6\nStd Dev,70,,0.4\n",
    "total": TEXT + "Total,33000,,20\n",
}


@pytest.mark.parametrize("habit", HABITS)
def test_text_habits(habit):
    Path("t.csv").write_bytes(HABITS[habit].encode())
    assert_clean("t.csv")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be", "cp1252"])
def test_encodings_also_gzipped(encoding, cli):
    Path("t.CSV.gz").write_bytes(gzip.compress(TEXT.encode(encoding)))
    assert_clean("t.CSV.gz")
    assert (encoding in cli("inspect", "t.CSV.gz").err) == (encoding != "utf-8-sig")


def test_no_header():
    Path("t.csv").write_text(BODY)
    assert_clean("t.csv", names="0123")


def test_wavelengths_as_names_are_a_header():
    Path("t.csv").write_text("900,902,904,octane\n1,3,2,88\n2,1,5,87\n")
    assert [p.column.name for p in profiles("t.csv")] == ["900", "902", "904", "octane"]


def test_workbooks_parquet_and_frames():
    with pd.ExcelWriter("t.xlsx") as book:
        pd.DataFrame({"notes": ["see next sheet"]}).to_excel(book, sheet_name="cover", index=False)
        CLEAN.to_excel(book, sheet_name="runs", index=False, startrow=2, startcol=1)
    CLEAN.to_parquet("t.parquet")
    for data in ("t.xlsx", "t.parquet", CLEAN, CLEAN.astype({"alloy": "category", "y": object})):
        assert_clean(data)
    profile = f"-env:UserInstallation={Path('office').absolute().as_uri()}"
    process(program("soffice"), profile, "--headless", "--convert-to", "ods", "t.xlsx")
    assert_clean("t.ods", sheet="Runs")


def test_a_cell_is_placed_by_its_sheet_address():
    CLEAN.astype(object).replace({0.5: "n.d."}).to_excel(
        "t.xlsx", index=False, startrow=2, startcol=1
    )
    assert "cell B10" in profiles("t.xlsx")[0].problem


def test_blocks_do_not_cut_rows_or_lose_line_numbers(monkeypatch):
    monkeypatch.setattr("tfann.tables.delimited.BLOCK", 700)
    frame = pd.DataFrame(
        {"a": range(900), "note": ['two\nlines, "quoted"', "plain", "x"] * 300, "y": 1.5}
    )
    frame.to_csv("t.csv", index=False)
    table = read_sample("t.csv", read_config())[0]
    assert table.columns[1].to_pylist() == frame.note.tolist() and table.lines[-1] == 1201


def column(*cells, separator="\t", **settings):
    Path("t.txt").write_text(
        f"x{separator}y\n" + "".join(f"{c}{separator}{n}\n" for n, c in enumerate(cells)), "utf-8"
    )
    return profiles("t.txt", **settings)[0]


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (
            ["1,234.5", "45.2%", "$12", "-$3", "(4.5)", "−2", "7-", "１２"],
            [1234.5, 0.452, 12, -3, -4.5, -2, -7, 12],
        ),
        (["1.234,5", "1 234,5", "2.000", "0,5"], [1234.5, 1234.5, 2000, 0.5]),
        (["1", "?", "#DIV/0!", "n/a", "***", "", "inf", "1D3"], [1, *[np.nan] * 6, 1000]),
        (["980", "1.234", "1.234,5", "12,5"], [980, 1234, 1234.5, 12.5]),
        (["5", "7", "-200", "6"], [5, 7, np.nan, 6]),
        (["-150", "70", "-200", "6"], [-150, 70, -200, 6]),
        (["5", "7", "9999", "6"], [5, 7, np.nan, 6]),
        (["5000", "7000", "9999", "12000"], [5000, 7000, 9999, 12000]),
    ],
)
def test_numbers(cells, values):
    np.testing.assert_array_equal(column(*cells).values, values)


@pytest.mark.parametrize(
    "cell",
    [
        "2024-03-15",
        "2024/3/15",
        "15/03/2024",
        "3/15/2024",
        "15.03.24",
        "15 Mar 2024",
        "15-Mar-24",
        "March 15, 2024",
    ]
    + [
        "2024年3月15日",
        "2024-03-15T01:30:00+01:30",
        "3/15/2024 12:00 AM",
        "2024-03-15 00:00:00.000Z",
    ],
)
def test_dates(cell):
    assert column(cell, cell).values[0] == datetime(2024, 3, 15, tzinfo=UTC).timestamp()


@pytest.mark.parametrize(
    ("cells", "words"),
    [
        (["01/02/2024", "03/04/2024"], ["line 2", "date_order"]),
        (["13/02/2024", "14/02/2024", "02/15/2024"], ["line 4", "a date"]),
        (["1,234", "2,500"], ["line 2", "decimal"]),
        (["1.5", "2.5", "3,25", "4.5"], ["line 4", "'3,25'"]),
        (["1.5", "2.5", "<0.1", "4.5"], ["line 4", "'<0.1'", "missing"]),
        (["1", "2", "10²", "4"], ["line 4"]),
        (["45.2%", "47.1", "44%"], ["47.1", "%"]),
        (["24/01/30", "24/01/31", "24/02/01"], ["year_first"]),
        (["10:30", "20:30", "1:02:10"], ["seconds"]),
        (["$1", "€2"], ["currencies"]),
        ([f"{n}.5 mm" for n in range(20)], ["unit"]),
    ],
)
def test_doubt_is_named_and_never_guessed(cells, words):
    assert all(word in column(*cells).problem for word in words)


def test_keys_settle_doubt():
    assert column("1,234", "2,500", decimal=",").values.tolist() == [1.234, 2.5]
    assert column("01/02/1970", "01/01/1970", date_order="day_first").values[0] == 31 * 86400


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"", "is empty"),
        (b"a,y\n", "no rows"),
        (b"a,y\n1,2\n3,4\n5,6,7\n8,9\n", "line 4: found 3 cells"),
        (b"a,y\n1,5,2,5\n3,5,4,5\n", "decimal comma"),
        (b'a,y\n1,2\n"3,4\n5,6\n', "line 3"),
        (b"a,a,y\n1,2,3\n", "both named 'a'"),
        (b"a,y\n1,2\n" + b"x" * 100_001 + b",3\n4,5\n", "limit"),
        (b",".join([b"1"] * 20_001), "limit"),
    ],
    ids=range(8),
)
def test_broken_files(content, words):
    Path("t.csv").write_bytes(content)
    with pytest.raises(TfannError, match=words):
        profiles("t.csv")


@needs_public_data
def test_public_files_as_they_were_saved():
    for name, expected in json.loads(
        (DATA / "as-saved" / "expected.json").read_text("utf-8")
    ).items():
        found = profiles(DATA / "as-saved" / name, no_reading=[], target=str(expected["target"]))
        found = {p.column.name: p for p in found if not p.column.name.startswith("Unnamed")}

        def tidy(names):
            return [" ".join(str(name).split()) for name in names]

        assert list(found) == tidy(expected["columns"]), name
        assert [n for n, p in found.items() if p.column.kind == "number"] == tidy(
            expected["numeric"]
        )
        assert sum(p.missing for p in found.values()) == expected["missing_cells"], name
        assert not any(p.problem for p in found.values()), name
        assert read_sample(DATA / "as-saved" / name, read_config())[1] == expected["rows"], name
        summed = profiles(
            DATA / "as-saved" / name, no_reading=[], target=str(expected["sum"]["column"])
        )
        total = next(
            p.values.sum() for p in summed if p.column.name == tidy([expected["sum"]["column"]])[0]
        )
        assert total == pytest.approx(expected["sum"]["value"]), name


def test_a_workbook_with_some_numbers_typed_as_text_with_commas():
    typed = CLEAN.astype(object)
    typed.loc[::2, "load"] = [f"{v:,}".translate({44: 46, 46: 44}) for v in CLEAN.load[::2]]
    typed.to_excel("t.xlsx", index=False)
    assert_clean("t.xlsx")
