// JSON and MessagePack.
#include "support/file_test.h"

namespace plait::test {
namespace {

using namespace std::string_literals;

class Documents : public FileTest {
 protected:
  Tensor json(const std::string& text, const Options& options = {}) const {
    return load_bytes("x.json", text, options);
  }
};

TEST_F(Documents, ARecordIsFloat32UnlessItSaysOtherwise) {
  const Tensor x = asarray({{1, 2}, {3, 4}}, float32);
  EXPECT_TRUE(same(json(R"({"data": [1, 2, 3, 4], "shape": [2, 2], "requires_grad": false})"), x));
  EXPECT_TRUE(same(json(R"({"name": ["w", {}], "shape": [2, 2], "data": [[1, 2], [3, 4]]})"), x));
  EXPECT_TRUE(same(json(R"({"data": [[1, 2], [3, 4]]})"), x));
  EXPECT_TRUE(same(json(R"({"data": [7], "shape": [], "dtype": "int8"})"), asarray(7, int8)));
  EXPECT_TRUE(same(json(R"({"data": [0.1], "shape": [1]})", float64), asarray({0.1}, float64)));
  EXPECT_HOLDS(json(R"({"data": [[1, 2]], "shape": [], "dtype": "complex64"})"),
               std::complex(1.0, 2.0));
}

TEST_F(Documents, ARecordThatFloat32WouldRoundIsWider) {
  EXPECT_TRUE(same(json(R"({"data": [16777217]})"), asarray({16777217})));
  const Tensor leaf = json(R"({"data": [16777217], "requires_grad": true})");
  EXPECT_TRUE(leaf.requires_grad());
  EXPECT_TRUE(same(detach(leaf), asarray({16777217}, float64)));
}

TEST_F(Documents, NestedListsKeepTheirPrecision) {
  EXPECT_TRUE(same(json("[[1, -9007199254740993]]"), asarray({{1, -9007199254740993}})));
  EXPECT_TRUE(same(json("[18446744073709551615]"), asarray({UINT64_MAX}, uint64)));
  EXPECT_TRUE(same(json("[1, 0.1]"), asarray({1, 0.1}, float64)));
  EXPECT_TRUE(same(json("[true, false]"), asarray({true, false})));
  EXPECT_TRUE(same(json("\xef\xbb\xbf 5"), asarray(5)));
  EXPECT_TRUE(same(json("[[], []]"), zeros({2, 0}, float64)));
  EXPECT_FAILS(ParseError, "9007199254740993, which no dtype holds",
               json("[0.5, 9007199254740993]"));
  EXPECT_FAILS(ParseError, "no dtype holds", json("[123456789012345678901234]"));
}

TEST_F(Documents, NanAsEachProgramSpellsIt) {
  EXPECT_HOLDS(json(R"([NaN, "NaN", null, -Infinity, "Infinity"])"),
               {kNan, kNan, kNan, -kInf, kInf});
  EXPECT_HOLDS(TensorFile(folder_.write("x.json", R"({"a \" NaN": [NaN]})")).load("a \" NaN"),
               {kNan});
}

TEST_F(Documents, TheyAreWrittenAsTheirSpecificationsSay) {
  save(folder_ / "x.json", asarray({0.1, -0.0, kNan}, float32));
  EXPECT_EQ(folder_.read("x.json"), R"({"data":[0.1,-0.0,"NaN"],"shape":[3],"requires_grad":false})"
                                    "\n");
  save(folder_ / "x.msgpack", asarray({1, -200}, int16));
  EXPECT_EQ(folder_.read("x.msgpack"),
            "\x84\244data\x92\1\xd1\xff\x38\245shape\x91\2\255requires_grad\xc2\245dtype\245int16");
}

TEST_F(Documents, AnObjectOfListsNamesThem) {
  const TensorFile file(folder_.write(
      "x.json", R"({"data": [[1.5]], "target": [1], "title": "iris", "labels": ["a"]})"));
  EXPECT_HOLDS(file.load("target"), {1});
  EXPECT_EQ(file.metadata(), (Metadata{{"title", "iris"}}));
  EXPECT_FAILS(ParseError, "has the string 'a' at [0]", file.load_all());
}

TEST_F(Documents, ABadOneIsRefusedWithItsPlace) {
  EXPECT_FAILS(ParseError, "at line 2, column", json("[1,\n2 3]"));
  EXPECT_FAILS(ParseError, "has a list of 1 at [1], where those before it have 2",
               json("[[1, 2], [3]]"));
  EXPECT_FAILS(ParseError, "a value 2 lists deep at [1]", json("[1, [2]]"));
  EXPECT_FAILS(ParseError, "has an object at [0]", json(R"([{"a": 1}])"));
  EXPECT_FAILS(ParseError, "has 1 values, but its shape (99999999999,) takes",
               json(R"({"data": [1], "shape": [99999999999]})"));
  EXPECT_FAILS(ParseError, "nested as (1, 2), but the shape (2, 1)",
               json(R"({"data": [[1, 2]], "shape": [2, 1]})"));
  EXPECT_FAILS(ParseError, "negative extent", json(R"({"data": [1], "shape": [-1, -1]})"));
  EXPECT_FAILS(ParseError, "not a list of whole", json(R"({"data": [1], "shape": [0.5]})"));
  EXPECT_FAILS(ParseError, "no list named 'data'",
               json(R"({"shape": [1], "requires_grad": false})"));
  EXPECT_FAILS(ParseError, "the dtype 'float8'", json(R"({"data": [], "dtype": "float8"})"));
  EXPECT_FAILS(ParseError, "300 as value 1, which does not fit uint8",
               json(R"({"data": [0, 300], "dtype": "uint8"})"));
  EXPECT_FAILS(ParseError, "does not fit float32", json(R"({"data": [1e300]})", float32));
  EXPECT_FAILS(ParseError, "neither true nor false", json(R"({"data": [], "requires_grad": 1})"));
  EXPECT_FAILS(ParseError, "the key 'data' twice", json(R"({"data": [1], "data": [2]})"));
}

TEST_F(Documents, NestingAndClaimedLengthsAreBounded) {
  EXPECT_EQ(json(std::string(64, '[') + std::string(64, ']')).ndim(), 64);
  EXPECT_FAILS(ParseError, "65 axes", json(std::string(65, '[') + std::string(65, ']')));
  EXPECT_FAILS(ParseError, "nested more than 80", json(std::string(1000000, '[')));
  EXPECT_FAILS(FileError, "nested more than 80",
               load_bytes("x.msgpack", std::string(1000000, '\x91')));
  EXPECT_FAILS(FileError, "unexpected end", load_bytes("x.msgpack", "\xdd\xff\xff\xff\xff\1"));
}

}  // namespace
}  // namespace plait::test
