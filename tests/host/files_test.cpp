#include <gtest/gtest.h>
#include <plait/plait.h>

#include <locale>

#include "support/expect.h"
#include "support/scratch_folder.h"

namespace plait::test {
namespace {

using namespace std::string_literals;

class Files : public testing::Test {
 protected:
  /// A file as the format's specification lays it out.
  Tensor load_npy(const std::string& header, const std::string& data, char version = 1) const {
    std::string length(version == 1 ? 2 : 4, '\0');
    length[0] = static_cast<char>(header.size());
    return load(folder_.write("x.npy", "\x93NUMPY"s + version + '\0' + length + header + data));
  }
  Tensor load_csv(const std::string& text, const Options& options = {}) const {
    return load(folder_.write("x.csv", text), options);
  }

  ScratchFolder folder_;
  DeviceScope device_{"cpu"};
};

std::string header(const std::string& descr, const std::string& shape, bool fortran = false) {
  return "{'descr': " + descr + ", 'fortran_order': " + (fortran ? "True" : "False") +
         ", 'shape': " + shape + ", }\n";
}

TEST_F(Files, NpyKeepsTheLogicalValuesOfEveryDType) {
  for (const DType dtype : all_dtypes) {
    if (dtype == bfloat16) continue;
    const Tensor x = astype(reshape(arange(6), {2, 3}), dtype);
    for (const Tensor& view : {x.T(), x[{1, 1}], x[Slice(0, 0)], broadcast_to(x, {2, 2, 3})}) {
      save(folder_ / "x.npy", view);
      EXPECT_TRUE(same(load(folder_ / "x.npy"), view));
    }
  }
}

TEST_F(Files, NpyIsWrittenAsNumPyWritesItUnderAnyLocale) {
  struct Grouping : std::numpunct<char> {
    Grouping() : numpunct(1) {}
    std::string do_grouping() const override { return "\3"; }
  } grouping;
  const std::locale before = std::locale::global({std::locale(), &grouping});
  save(folder_ / "x.npy", ones({1200, 3}, uint8));
  std::locale::global(before);

  std::string expected = "\x93NUMPY\1\0v\0"s + header("'|u1'", "(1200, 3)");
  expected.insert(expected.size() - 1, 128 - expected.size(), ' ');
  EXPECT_EQ(folder_.read("x.npy"), expected + std::string(3600, '\1'));
}

TEST_F(Files, NpyInEveryOrderAndVersion) {
  EXPECT_HOLDS(load_npy(header("'|i1'", "(3, 2)", true), "\0\1\2\3\4\5"s),
               {{0, 3}, {1, 4}, {2, 5}});
  for (const char version : {'\1', '\2', '\3'}) {
    EXPECT_HOLDS(load_npy(header("'>i4'", "(2,)"), "\0\0\0\1\0\0\1\2"s, version), {1, 258});
  }
  EXPECT_HOLDS(sum(load_npy(header("'|b1'", "(2,)"), "\7\0"s)), 1);
}

TEST_F(Files, BadNpyIsRefused) {
  EXPECT_FAILS(FileError, "ends after 3 of the 8 bytes", load_npy(header("'<f4'", "(2,)"), "abc"));
  EXPECT_FAILS(FileError, "ends after 0", load_npy(header("'<f4'", "(999999999999,)"), ""));
  EXPECT_FAILS(FileError, "negative extent", load_npy(header("'<f4'", "(-2,)"), ""));
  EXPECT_FAILS(FileError, "pickled", load_npy(header("'|O'", "()"), ""));
  EXPECT_FAILS(FileError, "structured", load_npy(header("[('a', '<f4')]", "()"), ""));
  EXPECT_FAILS(FileError, "the dtype '<U3'", load_npy(header("'<U3'", "()"), ""));
  EXPECT_FAILS(FileError, "malformed header", load_npy("{'descr': '<f4'", ""));
  EXPECT_FAILS(FileError, "version 9", load_npy("", "", 9));
  EXPECT_FAILS(FileError, "does not begin as an npy", load(folder_.write("y.npy", "1,2")));
  EXPECT_FAILS(FileError, "No such file", load(folder_ / "absent.npy"));
  EXPECT_FAILS(FileError, "Is a directory", load(folder_.path()));
}

TEST_F(Files, AFailedSaveLeavesTheOldFile) {
  const std::string path = folder_.write("x.npy", "old");
  EXPECT_FAILS(DTypeError, "no bfloat16", save(path, ones({1}, bfloat16)));
  EXPECT_FAILS(IndexError, "out of range", save(path, arange(2)[asarray({2})]));
  EXPECT_FAILS(FileError, "cannot write", save(folder_ / "absent/x.npy", ones({1})));
  EXPECT_FAILS(FileError, "only the npy format", save(folder_ / "x.csv", ones({1})));
  EXPECT_EQ(folder_.read("x.npy"), "old");
  EXPECT_EQ(folder_.count(), 1);
}

TEST_F(Files, CsvAsPeopleWriteIt) {
  EXPECT_TRUE(same(load_csv("12,-7\r\n100, 0\r\n", int8), asarray({{12, -7}, {100, 0}}, int8)));
  EXPECT_TRUE(same(load_csv("\xef\xbb\xbf\"1\",+2\n\n3,4"), asarray({{1, 2}, {3, 4}})));
  EXPECT_TRUE(same(load_csv("1,0.1,nan,-1e3"), asarray({{1, 0.1, kNan, -1000}}, float64)));
  EXPECT_HOLDS(load_csv("9007199254740993"), NestedList{NestedList{9007199254740993}});
}

TEST_F(Files, BadCsvIsRefusedAtItsLine) {
  EXPECT_FAILS(ParseError, "line 2: there are 1 numbers, but line 1 has 2", load_csv("1,2\n3"));
  EXPECT_FAILS(ParseError, "line 1, column 1: 'x' is not", load_csv("x,y\n1,2"));
  EXPECT_FAILS(ParseError, "line 1, column 2: the cell is empty", load_csv("1,,2"));
  EXPECT_FAILS(ParseError, "300 does not fit int8", load_csv("300", int8));
  EXPECT_FAILS(ParseError, "1.5 does not fit int32", load_csv("1.5", int32));
  EXPECT_FAILS(ParseError, "holds no numbers", load_csv("\n"));
}

}  // namespace
}  // namespace plait::test
