// CSV, TSV and plain text.
#include <random>

#include "support/file_test.h"

namespace plait::test {
namespace {

using Names = std::vector<std::string>;

class Tables : public FileTest {
 protected:
  Tensor read(const std::string& text, const TableOptions& table = {},
              const Options& options = {}) const {
    return load_bytes("x.csv", text, options, table);
  }
  Names names(const std::string& text, const TableOptions& table = {}) const {
    return TensorFile(folder_.write("x.csv", text), {}, table).columns();
  }
};

Tensor reals(const NestedList& rows) { return asarray(rows, float64); }
Tensor column(const NestedList& values, DType dtype) {
  return reshape(asarray(values, dtype), {-1, 1});
}

TEST_F(Tables, EachOrdinaryFormGivesTheCleanOnesTensor) {
  for (const std::string text : {
           "1.5,-2\n3,4000.25\n",
           "1.5;-2\r3;4000.25",
           "1,5;-2\r\n3;4.000,25\r\n",
           "1,5\t\u22122\n3\t4\u202f000,25\n",
           "  1,5   -2\n\n  3 \t 4000,25  \n",
           "1.5|-2\n3|4'000.25\n",
           "\"1.5\", \"-2\"\n+3 , \"4,000.25\"\n",
           "\"1,5\",\"-2\"\n3,\"4000,25\"\n",
           "\xef\xbb\xbfx,y\n1.5e0,-2.\n0.3D+01,4000.25\n\x1a",
           "sep=;\nx;y\n1.5;-2\n3;4000.25\n",
           "Results, 2024\nRun 7\n\nx;y\n(s);(m)\n1,5;-2\n;\n3;4000,25\n;;\n",
           "2024 results,,\n,,\n,x,y\n,1.5,-2\n,3,4000.25\n",
           "[Data]\n1.5,-2,\n3,4000.25,\n",
           "\334bersicht \xb5m\n1.5,-2\n3,4000.25\n",
           "# a, b\n% 1,2\n1.5,-2 # c, d\n// 5,6\n3,4000.25\n",
           "Samples,2\n\"x\n(s)\",\"say \"\"y\"\"\"\n1.5,-2\n3,4000.25\n",
       }) {
    EXPECT_TRUE(same(read(text), reals({{1.5, -2}, {3, 4000.25}}))) << text;
  }
}

TEST_F(Tables, ATitleMayBeAsWideAsTheHeader) {
  EXPECT_EQ(names("Annual report\n\"\"\nx\n1"), Names{"x"});
  EXPECT_EQ(names("Report\n\nx\n1"), Names{"x"});
  EXPECT_EQ(names("Annual report\nx y\n[s] [m]\n1 2"), (Names{"x", "y"}));
}

TEST_F(Tables, Utf16InEitherOrder) {
  std::string little;
  std::string big;
  for (const char16_t unit : std::u16string_view(u"\ufeffµ\ty\r\n1\t2\r\n")) {
    little += {static_cast<char>(unit), static_cast<char>(unit >> 8U)};
    big += {static_cast<char>(unit >> 8U), static_cast<char>(unit)};
  }
  for (const std::string& text : {little, big}) {
    const TableOptions utf16{.encoding = "utf-16"};
    EXPECT_HOLDS(read(text, utf16)[0], {1, 2});
    EXPECT_EQ(names(text, utf16), (Names{"µ", "y"}));
    EXPECT_FAILS(ParseError, "line 3: this is not text in the encoding", read(text + '3', utf16));
    EXPECT_FAILS(FileError, R"(.encoding = "utf-16")", read(text));
  }
}

TEST_F(Tables, NumbersKeepTheirPrecision) {
  EXPECT_TRUE(same(read("9007199254740993\n-1\nTRUE"), column({9007199254740993, -1, 1}, int64)));
  EXPECT_TRUE(same(read("18446744073709551615"), column(UINT64_MAX, uint64)));
  EXPECT_TRUE(same(read("1\n0.1\n-0\n1e-999"), column({1, 0.1, -0.0, 0}, float64)));
  EXPECT_TRUE(same(read("12,-7\r\n100, 0\r\n", {}, int8), asarray({{12, -7}, {100, 0}}, int8)));
  EXPECT_TRUE(same(read("2.0\n1e2", {}, uint8), column({2, 100}, uint8)));
  EXPECT_FAILS(ParseError, "line 2: no dtype holds '9007199254740993' exactly",
               read("0.5\n9007199254740993"));
  EXPECT_FAILS(ParseError, "ask for Options(float64)", read("123456789012345678901234"));
  EXPECT_TRUE(same(read("123456789012345678901234", {}, float64),
                   column(123456789012345678901234.0, float64)));
  EXPECT_FAILS(ParseError, "'300' does not fit int8", read("300", {}, int8));
  EXPECT_FAILS(ParseError, "'-1' does not fit uint64", read("-1", {}, uint64));
  EXPECT_FAILS(ParseError, "'1.5' does not fit int32", read("1.5", {}, int32));
  EXPECT_FAILS(ParseError, "'70000' does not fit float16", read("70000", {}, float16));
}

TEST_F(Tables, CellsWithoutAValueAreNan) {
  EXPECT_TRUE(same(read("#N/A,NaN,inf\n,NA,-Infinity\n1,null,"),
                   reals({{kNan, kNan, kInf}, {kNan, kNan, -kInf}, {1, kNan, kNan}})));
  EXPECT_TRUE(same(read("x\n\"\"\n1\n\n"), column({kNan, 1}, float64)));
  EXPECT_TRUE(same(read("a,b\n1,\n2,\n"), reals({{1, kNan}, {2, kNan}})));
  EXPECT_TRUE(same(read("?,1\n-999,2", {.missing = {"?", "-999"}}), reals({{kNan, 1}, {kNan, 2}})));
  EXPECT_FAILS(ParseError, "line 2: a cell is empty, and int8 has no NaN",
               read("1,2\n,3", {}, int8));
}

TEST_F(Tables, AColumnThatIsEmptyUntilLateIsKept) {
  std::string text;
  for (int i = 0; i < 500; ++i) text += "1,2,\n";
  EXPECT_HOLDS(read(text + "1,2,3\n")[{Slice(-2, {}), 2}], {kNan, 3});
}

TEST_F(Tables, ColumnsAreChosenByNameOrNumber) {
  const std::string text =
      "Iris\ndate,\"kind, name\",length,2024\n2024-01-05,\"a,\nb\",1.5,7\n2024-01-06,c #3,2.5,8\n";
  EXPECT_TRUE(same(read(text, {.columns = {"2024", "length"}}), reals({{7, 1.5}, {8, 2.5}})));
  EXPECT_EQ(names(text, {.columns = {-1, 2}, .header = true}), (Names{"2024", "length"}));
  EXPECT_TRUE(same(read("5.1,setosa\n4.9,setosa", {.columns = {0}}), column({5.1, 4.9}, float64)));
  EXPECT_TRUE(same(read("name,x\nBob,\nAl,1", {.columns = {"x"}}), column({kNan, 1}, float64)));
  EXPECT_TRUE(same(read("# t x\n1 2", {.columns = {"x"}}), column(2, int64)));
  EXPECT_EQ(names("Temp\xe9rature;y\n1;2", {.encoding = "cp1252"}), (Names{"Température", "y"}));
  EXPECT_FAILS(ParseError, "no column is named 'z'; there are 'x', 'y'",
               read("x,y\n1,2", {.columns = {"z"}}));
  EXPECT_FAILS(ParseError, "several columns are named 'x'", read("x,x\n1,2", {.columns = {"x"}}));
  EXPECT_FAILS(ParseError, "has no header", read("1,2", {.columns = {"x"}}));
  EXPECT_FAILS(IndexError, "has 2 columns", read("1,2", {.columns = {2}}));
}

TEST_F(Tables, AnAmbiguousCommaIsRefusedUntilAnOptionSettlesIt) {
  for (const std::string text : {"1,234\n5,678", "1,234;1\n5,678;1", "x\n\"1,234\"\n\"5,678\""}) {
    EXPECT_FAILS(ParseError, "'1,234'", read(text));
    EXPECT_FAILS(ParseError, "or .thousands = ','", read(text));
    EXPECT_HOLDS(read(text, {.decimal = ','})[{ellipsis, 0}], {1.234, 5.678});
    EXPECT_HOLDS(read(text, {.thousands = ','})[{ellipsis, 0}], {1234, 5678});
  }
  EXPECT_HOLDS(read("1,234\n5,678", {.delimiter = ','}), {{1, 234}, {5, 678}});
  EXPECT_FAILS(ParseError, ".decimal = '.' or .thousands = '.'", read("12;1.500"));
  EXPECT_HOLDS(read("12;1.500", {.thousands = '.'})[0], {12, 1500});
  EXPECT_FAILS(ParseError, "line 2: '1,5' may be one number", read("Wert\n1,5\n2,25"));
  EXPECT_FAILS(ParseError, "line 2: '2,05' may be one number", read("1,5\n2,05"));
  EXPECT_FAILS(ParseError, ".decimal = ',' or .thousands = ',' if it is a column",
               read("1\n2\n3,5\n4"));
  EXPECT_FAILS(ParseError, "line 2: '2.5' is not a number where the decimal mark is ','",
               read("1,5;1\n2.5;1"));
}

TEST_F(Tables, AnotherCellOrAHeaderSettlesAComma) {
  EXPECT_HOLDS(read("1,234\n5,6"), {{1, 234}, {5, 6}});
  EXPECT_HOLDS(read("x,y\n1,234\n5,678"), {{1, 234}, {5, 678}});
  EXPECT_HOLDS(read("1,234;1\n0,5;2"), {{1.234, 1}, {0.5, 2}});
  EXPECT_HOLDS(read("1,234;1\n0.5;2"), {{1234, 1}, {0.5, 2}});
  EXPECT_HOLDS(read("100,200,300\n100,200,300")[0], {100, 200, 300});
  EXPECT_HOLDS(read("100 200\n300 400"), {{100, 200}, {300, 400}});
}

TEST_F(Tables, ARaggedRowIsRefusedUntilAnOptionSettlesIt) {
  const std::string text = "1,2\n\n3\n4,5\n";
  EXPECT_FAILS(ParseError, "line 3: '3' has 1 cell, but line 1 has 2", read(text));
  EXPECT_FAILS(ParseError, ".ragged = true to fill short rows with NaN, or .skip_lines = {3}",
               read(text));
  EXPECT_HOLDS(read(text, {.ragged = true}), {{1, 2}, {3, kNan}, {4, 5}});
  EXPECT_HOLDS(read(text, {.skip_lines = {3}}), {{1, 2}, {4, 5}});
  EXPECT_FAILS(ParseError, "line 1: 'a,b' has 2 cells, but line 2 has 4", read("a,b\n1,5,2,5"));
  EXPECT_HOLDS(read("a,b,c\n1,2", {.ragged = true})[0], {1, 2, kNan});
  EXPECT_FAILS(ParseError, "line 1: '1' has 1 cell", read("1\n2,3\n4,5"));
  EXPECT_FAILS(ParseError, "line 3: '5,6,7' has 3 cells",
               read("1,2\n3,4\n5,6,7", {.columns = {0}}));
  EXPECT_HOLDS(read("1\n2\n3\n4 5", {.delimiter = ' ', .ragged = true})[{ellipsis, 1}],
               {kNan, kNan, kNan, 5});
}

TEST_F(Tables, ARowOfDataIsNeverTakenForAHeaderOrAComment) {
  for (const std::string first :
       {"1,abc", "abc,1", "1O,2O", "5%,6%", "?,?", "#DIV/0!,1", "1;2", "1e999,1"})
    EXPECT_FAILS(ParseError, "line 1: ", read(first + "\n3,4\n5,6\n")) << first;
  EXPECT_FAILS(ParseError, "line 1: '1.2.3', in cell 1, is not a number", read("1.2.3\n4\n5"));
  for (const std::string text : {"x,y\noops\n1,2", "x,y\nfoo,bar\n1,2", "x\n#REF!\n1", "x\nabc\n1",
                                 "Speed in m/s\nabout 5\n1", "x y\n\uff11 \uff12\n1 2"})
    EXPECT_FAILS(ParseError, "line 2: ", read(text)) << text;
  EXPECT_FAILS(ParseError, "line 2: 'abc'", read("name,x\nBob,abc\nAl,1", {.columns = {1}}));
  EXPECT_FAILS(ParseError, "nor is most of its column; say which columns", read("name,x\nAl,1"));
  EXPECT_FAILS(ParseError, "line 3: 'Total,2' is labelled as a total", read("x,y\n1,2\nTotal,2\n"));
  EXPECT_HOLDS(read("x,y\n1,2\n3,4\nTotal,6\n", {.skip_lines = {-1}}), {{1, 2}, {3, 4}});
  EXPECT_FAILS(ParseError, "line 1: 'x'", read("x,y\n1,2", {.header = false}));
}

TEST_F(Tables, AHeaderOfNumbersNeedsTheOption) {
  for (const std::string header : {"t,10,20", "0,1,2", ",0,1"}) {
    const std::string text = header + "\n0.5,1.5,2.5\n1.5,2.5,3.5\n";
    EXPECT_FAILS(ParseError, ".header = true", read(text)) << header;
    EXPECT_EQ(read("Title\n" + text, {.header = true}).shape(), (Shape{2, 3})) << header;
  }
  EXPECT_HOLDS(read("0,1,2\n3,4,5"), {{0, 1, 2}, {3, 4, 5}});
  EXPECT_HOLDS(read("0,1,2\n0.5,1.5,2.5", {.header = false})[0], {0, 1, 2});
}

TEST_F(Tables, SenselessOptionsAndTablesAreRefused) {
  EXPECT_FAILS(ParseError, "holds no numbers", read("\n# 1\n"));
  EXPECT_FAILS(ParseError, "holds no numbers", read("x,y\n"));
  EXPECT_FAILS(ValueError, "'1' cannot be a delimiter", read("1", {.delimiter = '1'}));
  EXPECT_FAILS(ValueError, "must be '.' or ','", read("1", {.decimal = ';'}));
  EXPECT_FAILS(IndexError, "has 1 lines", read("1\n", {.skip_lines = {2}}));
  EXPECT_FAILS(ShapeError, "the shape (1, 1, 1)", save(folder_ / "x.csv", ones({1, 1, 1})));
  EXPECT_FAILS(DTypeError, "no complex64", save(folder_ / "x.csv", ones({1}, complex64)));
}

TEST_F(Tables, AFaultFarIntoAFileIsReportedAtItsLineAndTheFirstWins) {
  std::string rows;
  for (int i = 0; i < 100000; ++i) rows += "1,2\r\n";
  EXPECT_FAILS(ParseError, "line 100001: 'x'", read(rows + "1,x\r\n" + rows + "y,1\r\n"));
  const Tensor x = read(rows + "# c\r\n\r\n" + rows + "3,0.5");
  EXPECT_EQ(x.shape(), (Shape{200001, 2}));
  EXPECT_HOLDS(sum(x, 0), {200003, 400000.5});
}

TEST_F(Tables, ARowWithACommentsMarkIsFoundFarIntoAFile) {
  std::string rows;
  for (int i = 0; i < 100000; ++i) rows += "1,2\n";
  EXPECT_FAILS(ParseError, "line 100001: '#3,4' may hold a comment", read(rows + "#3,4\n" + rows));
  EXPECT_EQ(read(rows + "#3,4\n" + rows, {.comments = true}).shape(), (Shape{200000, 2}));
}

TEST_F(Tables, AnyMixOfHabitsGivesTheCleanOnesTensor) {
  std::mt19937_64 random(GTEST_FLAG_GET(random_seed));
  const auto pick = [&](const Names& choices) { return choices[random() % choices.size()]; };
  for (int trial = 0; trial < 500; ++trial) {
    const std::string delimiter = pick({",", ", ", ";", "\t", "  ", "|"});
    const std::string quote = pick({"", "\""});
    const std::string mark = delimiter[0] == ',' && quote.empty() ? "." : pick({".", ","});
    const std::string end = pick({"\n", "\r\n", "\r"});
    const auto rows = static_cast<std::int64_t>(1 + random() % 6);
    const auto columns = static_cast<std::int64_t>(3 + random() % 3);
    std::string text = pick({"", "\xef\xbb\xbf"}) + pick({"", "Measurements" + end, "# 1,2" + end});
    std::vector<double> values;
    for (std::int64_t row = -static_cast<int>(random() % 2); row < rows; ++row) {
      for (std::int64_t i = 0; i < columns; ++i) {
        const int whole = static_cast<int>(random() % 2000) - 1000;
        const std::string cell =
            row < 0 ? "x" + std::to_string(i) : std::to_string(whole) + mark + "25";
        if (row >= 0) values.push_back(whole + (whole < 0 ? -0.25 : 0.25));
        text.append(i == 0 ? "" : delimiter).append(quote).append(cell).append(quote);
      }
      text.append(end).append(pick({"", "", end, "# note" + end}));
    }
    EXPECT_TRUE(same(read(text), asarray(values, {rows, columns}))) << text;
  }
}

}  // namespace
}  // namespace plait::test
