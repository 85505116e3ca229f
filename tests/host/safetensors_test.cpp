#include "support/file_test.h"

namespace plait::test {
namespace {

using namespace std::string_literals;

class Safetensors : public FileTest {
 protected:
  /// A file as the format's specification lays it out.
  TensorFile open(const std::string& header, const std::string& data = "") const {
    const std::uint64_t size = header.size();
    const std::string length(reinterpret_cast<const char*>(&size), sizeof size);
    return TensorFile(folder_.write("x.safetensors", length + header + data));
  }

  TensorFile open_index(const std::string& map) const {
    save(folder_ / "a.safetensors", {{"w", eye(2)}}, {.metadata = {{"format", "pt"}}});
    save(folder_ / "b.safetensors", {{"b", arange(2)}});
    return TensorFile(
        folder_.write("model.safetensors.index.json",
                      R"({"metadata": {"total_size": 32}, "weight_map": {)" + map + "}}"));
  }
};

std::string entry(const std::string& name, const std::string& dtype, const std::string& shape,
                  const std::string& offsets) {
  return '"' + name + R"(":{"dtype":")" + dtype + R"(","shape":)" + shape + R"(,"data_offsets":)" +
         offsets + "}";
}

TEST_F(Safetensors, BoolsAndUnalignedData) {
  const TensorFile file = open(
      "{" + entry("x", "F32", "[1]", "[3,7]") + "," + entry("y", "BOOL", "[3]", "[0,3]") + "} ",
      "\1\0\1\0\0\xc0\x3f"s);
  EXPECT_TRUE(same(file.load("y"), asarray({true, false, true})));
  EXPECT_TRUE(same(file.load("x"), asarray({1.5}, float32)));
  EXPECT_EQ(file.entries()[0].name, "y");
}

TEST_F(Safetensors, MetadataMayBeEmptyNullOrAlone) {
  for (const std::string metadata : {"{}", "null"}) {
    const TensorFile file =
        open(R"({"__metadata__":)" + metadata + "," + entry("x", "U8", "[]", "[0,1]") + "}", "\7");
    EXPECT_HOLDS(file.load(), 7);
    EXPECT_TRUE(file.metadata().empty());
  }
  const TensorFile alone = open(R"({"__metadata__":{"a":"b"}})");
  EXPECT_TRUE(alone.load_all().empty());
  EXPECT_EQ(alone.metadata(), (Metadata{{"a", "b"}}));
}

TEST_F(Safetensors, MetadataComesBackAsItWasGiven) {
  const Metadata metadata{{"epoch", "3"}, {"note", "\"größe\"\n"}};
  save(folder_ / "x.safetensors", eye(2), {.metadata = metadata});
  EXPECT_EQ(TensorFile(folder_ / "x.safetensors").metadata(), metadata);
  EXPECT_FAILS(ValueError, "are reserved",
               save(folder_ / "x.safetensors", eye(2), {.metadata = {{"plait.unnamed", ""}}}));
  EXPECT_FAILS(ValueError, "reserves the name",
               save(folder_ / "x.safetensors", {{"__metadata__", eye(2)}}));
}

TEST_F(Safetensors, OneTensorIsReadWithoutTheRest) {
  // The file has a hole where a terabyte should be.
  const std::int64_t terabyte = std::int64_t{1} << 40;
  const std::string size = std::to_string(terabyte);
  const std::string header =
      "{" + entry("small", "U8", "[1]", "[0,1]") + "," +
      entry("vast", "U8", "[" + size + "]", "[1," + std::to_string(terabyte + 1) + "]") + "}";
  EXPECT_FAILS(FileError, "ends after 1 of the", open(header, "\7"));
  std::filesystem::resize_file(folder_ / "x.safetensors", 9 + header.size() + terabyte);
  const TensorFile file(folder_ / "x.safetensors");
  EXPECT_HOLDS(file.load("small"), {7});
  EXPECT_EQ(file.entries()[1].shape, Shape{terabyte});
}

TEST_F(Safetensors, AnUnknownDTypeSparesTheOtherTensors) {
  const TensorFile file = open(
      "{" + entry("q", "F8_E8M0", "[1]", "[0,1]") + "," + entry("x", "I8", "[]", "[1,2]") + "}",
      "a\xff");
  EXPECT_HOLDS(file.load("x"), -1);
  EXPECT_EQ(file.entries()[0].dtype, std::nullopt);
  EXPECT_FAILS(FileError, "has the dtype 'F8_E8M0'", file.load_all());
}

TEST_F(Safetensors, AnInconsistentOneIsRefused) {
  const std::string x = entry("x", "I16", "[2]", "[0,4]");
  EXPECT_FAILS(FileError, "ends after 3 of the 4 bytes", open("{" + x + "}", "abc"));
  EXPECT_FAILS(FileError, "has 1 bytes more", open("{" + x + "}", "abcde"));
  EXPECT_FAILS(FileError, "has the key 'x' twice", open("{" + x + "," + x + "}", "abcd"));
  EXPECT_FAILS(FileError, "the same bytes to 'x' and 'y'",
               open("{" + x + "," + entry("y", "I8", "[]", "[3,4]") + "}", "abcd"));
  EXPECT_FAILS(FileError, "has 4 bytes, but int16 of shape (3,) takes 6",
               open("{" + entry("x", "I16", "[3]", "[0,4]") + "}", "abcd"));
  EXPECT_FAILS(FileError, "as its 'shape'", open("{" + entry("x", "I8", "[-1]", "[0,0]") + "}"));
  EXPECT_FAILS(FileError, "2^59",
               open("{" + entry("x", "I8", "[4294967296,4294967296]", "[0,0]") + "}"));
  EXPECT_FAILS(FileError, "not a beginning and an end",
               open("{" + entry("x", "I8", "[]", "[1,0]") + "}", "a"));
  EXPECT_FAILS(FileError, "malformed JSON", open("{\"x\":"));
  EXPECT_FAILS(FileError, "nested more than 80", open("{\"x\":" + std::string(100000, '[')));
  EXPECT_FAILS(FileError, "past the limit of 100000000",
               load_bytes("x.safetensors", "\0\0\0\x7f\0\0\0\0{}"s));
}

TEST_F(Safetensors, AShardedModelLoadsThroughItsIndex) {
  const TensorFile model = open_index(R"("w": "a.safetensors", "b": "b.safetensors")");
  EXPECT_TRUE(same(model.load("w"), eye(2)));
  EXPECT_HOLDS(model.load_all().at("b"), {0, 1});
  EXPECT_EQ(model.metadata(), (Metadata{{"format", "pt"}, {"total_size", "32"}}));
}

TEST_F(Safetensors, AnAbsentShardSparesTheOthers) {
  const TensorFile model = open_index(R"("w": "a.safetensors", "c": "c.safetensors")");
  EXPECT_TRUE(same(model.load("w"), eye(2)));
  EXPECT_FAILS(FileError, "c.safetensors: No such file", model.load_all());
}

TEST_F(Safetensors, AnIndexMustAgreeWithItsShardsAndKeepToItsFolder) {
  EXPECT_FAILS(FileError, "lacks 'w', which its index says", open_index(R"("w": "b.safetensors")"));
  for (const std::string name :
       {R"("../a.safetensors")", R"("x/../../a")", R"("/a.safetensors")", "3"})
    EXPECT_FAILS(FileError, "no file within its own folder", open_index(R"("w": )" + name));
}

}  // namespace
}  // namespace plait::test
