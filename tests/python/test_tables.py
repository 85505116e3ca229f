"""Tables as people and programs save them: each loads as meant, or is refused with its remedy."""

import re

import numpy as np
import pytest
from checks import assert_same

import plait

nan = np.nan


@pytest.fixture
def table(tmp_path):
    def write(text):
        path = tmp_path / "t.csv"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return path

    with plait.DeviceScope("cpu"):
        yield write


def assert_loads(path, expected, **options):
    assert_same(plait.load(path, **options), np.array(expected))


def assert_refused(path, line, remedy, **options):
    with pytest.raises(ValueError, match=f"line {line}: .*{re.escape(remedy)}"):
        plait.load(path, **options)


@pytest.mark.parametrize(
    ("text", "line", "values"),
    [
        ("color,v\nred,1\n#ff0000,2\nblue,3\n", 3, [1, 2, 3]),
        ("color,v\n#ff0000,1\n#00ff00,2\n", 1, [1, 2]),
        ("#ff0000,1\nblue,2\n", 1, [1, 2]),
        ("id,v\n#1,2\n#2,3\n7,4\n", 2, [2, 3, 4]),
        ("name,v\n% fat,2\nprotein,3\n", 2, [2, 3]),
        ("name;v\nprotein;3\n# of eggs;2", 3, [3, 2]),
        ("name\tv\nprotein\t3\n%\t2\n", 3, [3, 2]),
        ("name v\nred 1\n#ff0000 2\n", 3, [1, 2]),
        ("path,v\n/a,1\n//host/b,2\n", 3, [1, 2]),
        ("x,v\n1,2\n#####,5\n3,4\n", 3, [2, 5, 4]),
        ("x,v\n1,2\n% fat,5\n", 3, [2, 5]),
        ("Item #a,1\nB,2\n", 1, [1, 2]),
        ("name,v\nred,1\n#fff,\n", 3, [1, nan]),
    ],
)
def test_a_row_with_a_comments_mark_is_never_dropped(table, text, line, values):
    assert_refused(table(text), line, "comments=False", columns=[1])
    assert_loads(table(text), np.array(values)[:, None], columns=[1], comments=False)


@pytest.mark.parametrize(
    "text",
    [
        "# a,b\n1,2\n3,4\n",
        "#a,b\n1,2\n3,4\n# end\n",
        "# rate,100\n1,2\n3,4\n",
        "#rate,100\nx,y\n1,2\n3,4\n",
        "x,y\n1,2\n# 9,9\n3,4\n",
        "x,y\n1,2\n# restarted on 3 May, 2024\n3,4 # last\n",
        "######\n% made by hand\n1 2\n# run 2\n## block\n3 4\n",
    ],
)
def test_real_comments_are_passed_over(table, text):
    assert_loads(table(text), [[1, 2], [3, 4]])


def test_a_row_that_was_commented_out_needs_the_option(table):
    path = table("name,v\nA,1\n#B,2\n")
    assert_refused(path, 3, "comments=True", columns="v")
    assert_loads(path, [[1]], columns="v", comments=True)


def test_a_name_may_begin_with_a_comments_mark(table):
    assert_loads(table("% fat,salt\n1,2\n"), [[1]], columns="% fat")


@pytest.mark.parametrize("above", ["", "a,b\n", "Sample A,Sample B\n", "a,b\n\n", "a,b\nm,s\n"])
@pytest.mark.parametrize("row", ["ND,ND", "n.d.,BDL", "<LOD,<LOD", "ND,", "lost,lost", "M,M"])
def test_a_first_row_of_words_is_no_header(table, above, row):
    path, word = table(f"{above}{row}\n1,2\n3,4\n"), row.split(",")[0]
    assert_refused(path, above.count("\n") + 1, f"missing=['{word}']")
    assert_loads(path, [[nan, nan], [1, 2], [3, 4]], missing=row.split(","))


@pytest.mark.parametrize(
    "text",
    [
        "sample name,a,b\nS1,ND,ND\nS2,1,2\n",
        "name,a,b\nS1,oops,2\nS2,bad,worse\nS3,1,2\nS4,1,2\n",
        "name,a,b\nA,failed,absent\nS2,1,2\n",
    ],
)
def test_labelled_rows_of_words_are_not_passed_over(table, text):
    assert_refused(table(text), 2, "missing=", columns=["a", "b"])
    assert_refused(table(text), 2, "missing=", columns=[1, 2])


@pytest.mark.parametrize(
    "units",
    [
        "s,m",
        "m,m",
        "W/m2,Deg C\nAvg,Avg",
        "%,°C",
        "µg/L,kPa",
        "1/s,-",
        "years,USD",
        "cells/mL,mg/dL",
        "nA,nA",
        "s,",
    ],
)
def test_rows_of_units_are_passed_over(table, units):
    file = plait.TensorFile(table(f"first x,y\n{units}\n1,2\n"))
    assert (file.columns, file.load().tolist()) == (["first x", "y"], [[1, 2]])


def test_a_loggers_table(table):
    text = ",flux,temp\r\n,W/m2,Deg C\r\n,Avg,Avg\r\n2020-01-01 00:00,1.5,20\r\n"
    assert_loads(table(text), [[1.5, 20]], columns=["flux", "temp"])


@pytest.mark.parametrize("groups", ["Size,Size,Age", "Size,,Age", "All,All,All"])
def test_names_of_groups_may_stand_over_the_header(table, groups):
    assert plait.TensorFile(table(f"{groups}\nx,y,z\n1,2,3\n")).columns == ["x", "y", "z"]


def test_a_header_that_looks_like_units_may_follow_a_title(table):
    assert plait.TensorFile(table("Report,May\n\nt,h\n1,2\n")).columns == ["t", "h"]


def test_single_quotes(table):
    file = plait.TensorFile(table("'it''s','a,b'\n0.5,'-1'\n'1,000.5', '2'\n"))
    assert (file.columns, file.load().tolist()) == (["it's", "a,b"], [[0.5, -1], [1000.5, 2]])
    assert_loads(table("w,v\n'tis,1\ncats',2\n"), [[1], [2]], columns="v")


@pytest.mark.parametrize(
    "text",
    [
        '"mass" "age"\n"1" 2.5 30\n"2" 3.5 40\n',
        '"mass","age"\n"7",2.5,30\n"3",3.5,40\n',
        "mass age\n1 2.5 30\n2 3.5 40\n",
        "mass\tage\nAl\t2.5\t30\nBo\t3.5\t40\n",
    ],
)
def test_rs_header_has_no_name_for_the_row_labels(table, text):
    file = plait.TensorFile(table(text))
    assert (file.columns, file.load().tolist()) == (["mass", "age"], [[2.5, 30], [3.5, 40]])
    assert_loads(table(text), [[30], [40]], columns="age")


def test_a_title_is_not_rs_header(table):
    assert_loads(table("My results\n1 2.5 30\n2 3.5 40\n"), [[1, 2.5, 30], [2, 3.5, 40]])
    assert_loads(table("my results\nA 1 2\nB 3 4\n"), [[1], [3]], columns=1)


@pytest.mark.parametrize(
    ("text", "line", "values"),
    [
        ("1 234\n12 345\n", 1, [1234, 12345]),
        ("amount\n1 234\n2 345\n", 2, [1234, 2345]),
        ("amount\n100 234\n200 345\n", 2, [100234, 200345]),
        ("Net sales\n1 234\n-2 345\n", 2, [1234, -2345]),
        ("sales (EUR)\n1 234\n2 345\n", 2, [1234, 2345]),
        ("123 000\n456 789\n", 1, [123000, 456789]),
        ("1 234 567\n890\n12 345\n", 1, [1234567, 890, 12345]),
        ("1 234.5\n2 345.25\n", 1, [1234.5, 2345.25]),
    ],
)
def test_spaces_may_mark_thousands(table, text, line, values):
    assert_refused(table(text), line, "thousands=' '")
    assert_loads(table(text), np.array(values)[:, None], thousands=" ")


@pytest.mark.parametrize("space", [" ", "\u00a0", "\u2009", "\u202f"])
def test_every_kind_of_space_between_thousands(table, space):
    assert_loads(table(f"a;b\n1{space}234;5\n"), [[1234, 5]])
    path = table(f"1{space}234,5\n2{space}345,25\n")
    assert_refused(path, 1, "decimal=','")
    assert_loads(path, [[1234.5], [2345.25]], decimal=",", thousands=" ")


def test_spaces_that_part_columns(table):
    assert_loads(table("1 234\n5 678\n"), [[1, 234], [5, 678]], delimiter=" ")
    assert_loads(table("x y\n1 234\n5 678\n"), [[1, 234], [5, 678]])
    assert_loads(table("# x y\n1 234\n5 678\n"), [[1, 234], [5, 678]])
    assert_loads(table("1 234\n5 67\n"), [[1, 234], [5, 67]])
    assert_refused(table("name amount\nA 1 234\nB 12 345\n"), 2, "thousands", columns="amount")


@pytest.mark.parametrize(
    "label", ["Total", "TOTAL:", "Sum", "Mean", "Average", "Grand Total", "Total sales", "Итого"]
)
def test_a_row_of_totals_is_not_data(table, label):
    path = table(f"name,v\nA,1\nB,4\n{label},9\n")
    assert_refused(path, 4, "skip_lines=[4]", columns="v")
    assert_loads(path, [[1], [4]], columns="v", skip_lines=[4])
    assert_loads(path, [[1], [4], [9]], columns="v", keep_totals=True)


def test_totals_are_found_anywhere_and_by_their_sums(table):
    text = "name,v\nA,1\nEast total,1\nB,2\nWest total,2\nTotal,3\n"
    assert_refused(table(text), 3, "skip_lines=[3, 5, 6]", columns="v")
    assert_refused(table(",name,v\n0,A,1\n1,Total,1\n"), 3, "keep_totals=True", columns="v")
    assert_refused(table("v,name\n1.5,A\n1.5,Sum\n"), 3, "keep_totals=True", columns="v")
    assert_refused(table("name,v\nA,1\nB,4\n,5\n"), 4, "holds the total", columns="v")
    assert_refused(table("name,v\nA,0.1\nB,0.2\nC,4\nYhteensä,4.3\n"), 5, "total", columns="v")
    assert_refused(table("id,v\n1,10\n2,25\n3,7\n,42\n"), 5, "holds the total")
    assert_loads(
        table("name,v\nTotal Recall,1\nSumo,2\nMeans St,3\nD,4\n"),
        [[1], [2], [3], [4]],
        columns="v",
    )
    assert_loads(table("1,1\n2,2\n3,3\n6,6\n"), [[1, 1], [2, 2], [3, 3], [6, 6]])


@pytest.mark.parametrize(
    ("text", "columns", "line"),
    [
        ("2023,2024\n1.5,2.5\n3.5,4.5\n", None, 1),
        ("2023,2023,2024\n1.5,2.5,1\n3.5,4.5,1\n", None, 1),
        ("2024,2023\n15,25\n35,45\n", None, 1),
        ('"10","20"\n1,2\n3,4\n', None, 1),
        ("country,2023,2024\nFR,1,2\nDE,3,4\n", [1, 2], 1),
        ("country,2023\nFR,1\nDE,3\n", [1], 1),
        ("country,2023,2024,Change\nFR,1,2,1\nDE,3,4,1\n", [1, 2], 1),
        (",2023,2024\nFR,1,2\nDE,3,4\n", [1, 2], 1),
        ("sample,400,410\nA,0.1,0.2\nB,0.3,0.4\n", [1, 2], 1),
        ("Sales, in USD\n\n2023,2024\n1,2\n3,4\n", None, 3),
        ("Country,Sales,Sales\n,2023,2024\nFR,1,2\nDE,3,4\n", [1, 2], 2),
    ],
)
def test_a_header_of_numbers_is_not_data(table, text, columns, line):
    assert_refused(table(text), line, "header=True or header=False", columns=columns)
    assert len(plait.load(table(text), columns=columns, header=True)) == 2


def test_years_may_be_data(table):
    assert_loads(table("2023,2024\n1,2\n"), [[2023, 2024], [1, 2]], header=False)
    assert_loads(table("1990,1995\n2001,2004\n"), [[1990, 1995], [2001, 2004]])
    assert_loads(table("1900,2000\n1900.5,1999.5\n"), [[1900, 2000], [1900.5, 1999.5]])
    assert_loads(table("2023,1.5\n2024,2.5\n"), [[2023, 1.5], [2024, 2.5]])
    assert_loads(table("Al,1990\nBo,1985\n"), [[1990], [1985]], columns=1)
    assert_loads(table("a,b\n2023,2024\n1,2\n"), [[2023, 2024], [1, 2]])


@pytest.mark.parametrize("extension", ["csv", "tsv", "txt"])
@pytest.mark.parametrize(
    "rows",
    [
        [[2023, 2024], [1, 2]],
        [[2023.0, 2024], [1.5, 2]],
        [[1, 234], [5, 678]],
        [[-1, 234, 567], [2, 345, 678]],
        [[100, 200], [1, 234]],
        [[1, 1], [2, 2], [3, 3], [nan, 6]],
    ],
)
def test_what_plait_saves_is_never_in_doubt(tmp_path, extension, rows):
    path = tmp_path / f"t.{extension}"
    plait.save(path, np.array(rows))
    assert_loads(path, rows, device="cpu")
    assert_same(
        plait.load(path, device="cpu"),
        np.loadtxt(path, np.array(rows).dtype, delimiter="," if extension == "csv" else None),
    )


@pytest.mark.parametrize("encoding", ["cp1251", "koi8_r", "cp866", "shift_jis", "mac_cyrillic"])
@pytest.mark.parametrize("name", ["t.csv", "t.dat"])
def test_only_names_need_their_encoding(tmp_path, encoding, name):
    path = tmp_path / name
    path.write_bytes("Яркость;вес\n1;2\n".encode(encoding))
    file = plait.TensorFile(path, device="cpu")
    assert file.load().tolist() == [[1, 2]]
    with pytest.raises(ValueError, match="line 1: .*encoding="):
        _ = file.columns
    assert_refused(path, 1, "encoding=", columns="вес")
    assert plait.TensorFile(path, encoding=encoding).columns == ["Яркость", "вес"]


@pytest.mark.parametrize(
    "encoding", ["latin-1", "Latin_1", "utf-8-sig", "utf8", "utf-16", "utf_16_be", "UTF-32-LE"]
)
def test_encodings_as_python_spells_them(table, encoding):
    path = table("größe;y\n1\u00a0234;2\n".encode(encoding))
    assert_loads(path, [[1234]], columns="größe", encoding=encoding)


def test_no_encoding_is_guessed(table):
    with pytest.raises(ValueError, match="encoding='utf-16'"):
        plait.load(table("x,y\n1,2\n".encode("utf-16")))
    assert_refused(table(b"x;y\n1\xa0234;2\n5;6\n"), 2, "encoding=")
    assert_loads(table(b"gr\xf6\xdfe,y\n1,2\n"), [[2]], columns="y")
    assert_refused(table(b"x\n\xff\n"), 2, "not text in the encoding 'utf-8'", encoding="utf-8")
    with pytest.raises(ValueError, match="no encoding named 'klingon'"):
        plait.load(table("1"), encoding="klingon")


def test_a_name_in_another_case_serves_if_none_is_exact(table):
    assert_loads(table("Height,m,M\n1,2,3\n"), [[1, 3, 2]], columns=["height", "M", "m"])


def test_many_columns_by_name(table):
    names = [f"c{i}" for i in range(50_000)]
    path = table(",".join(names) + "\n" + ",".join(name[1:] for name in names))
    assert_loads(path, [np.arange(50_000)[::-1]], columns=names[::-1])
