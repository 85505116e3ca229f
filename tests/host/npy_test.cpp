#include <cstring>
#include <locale>

#include "support/file_test.h"

namespace plait::test {
namespace {

using namespace std::string_literals;

class Npy : public FileTest {
 protected:
  /// A file as the format's specification lays it out.
  Tensor load_npy(const std::string& header, const std::string& data, char version = 1,
                  const Options& options = {}) const {
    std::string length(version == 1 ? 2 : 4, '\0');
    length[0] = static_cast<char>(header.size());
    return load_bytes("x.npy", "\x93NUMPY"s + version + '\0' + length + header + data, options);
  }
};

std::string header(const std::string& descr, const std::string& shape, bool fortran = false) {
  return "{'descr': " + descr + ", 'fortran_order': " + (fortran ? "True" : "False") +
         ", 'shape': " + shape + ", }\n";
}

TEST_F(Npy, IsWrittenAsNumPyWritesItUnderAnyLocale) {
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

TEST_F(Npy, InEveryOrderAndVersion) {
  EXPECT_HOLDS(load_npy(header("'|i1'", "(3, 2)", true), "\0\1\2\3\4\5"s),
               {{0, 3}, {1, 4}, {2, 5}});
  for (const char version : {'\1', '\2', '\3'}) {
    EXPECT_HOLDS(load_npy(header("'>i4'", "(2,)"), "\0\0\0\1\0\0\1\2"s, version), {1, 258});
  }
  EXPECT_HOLDS(sum(load_npy(header("'|b1'", "(2,)"), "\7\0"s)), 1);
}

TEST_F(Npy, ABadOneIsRefused) {
  EXPECT_FAILS(FileError, "ends after 3 of the 8 bytes", load_npy(header("'<f4'", "(2,)"), "abc"));
  EXPECT_FAILS(FileError, "ends after 0", load_npy(header("'<f4'", "(999999999999,)"), ""));
  EXPECT_FAILS(FileError, "negative extent", load_npy(header("'<f4'", "(-2,)"), ""));
  EXPECT_FAILS(FileError, "pickled", load_npy(header("'|O'", "()"), ""));
  EXPECT_FAILS(FileError, "structured", load_npy(header("[('a', '<f4')]", "()"), ""));
  EXPECT_FAILS(FileError, "the dtype '<U3'", load_npy(header("'<U3'", "()"), ""));
  EXPECT_FAILS(FileError, "malformed header", load_npy("{'descr': '<f4'", ""));
  EXPECT_FAILS(FileError, "version 9", load_npy("", "", 9));
  EXPECT_FAILS(FileError, "has 2 bytes more than the 1", load_npy(header("'|i1'", "()"), "abc"));
  EXPECT_FAILS(FileError, "past the limit of 1048576",
               load_bytes("x.npy", "\x93NUMPY\2\0\0\0\0\1"s));
  EXPECT_FAILS(FileError, "does not begin as an npy", load_bytes("y.npy", "1,2,3,4"));
}

TEST_F(Npy, TwoRawBytesAreBFloat16OnlyOnRequest) {
  const std::string raw = header("'<V2'", "(2,)");
  EXPECT_TRUE(same(load_npy(raw, "\xc0\x3f\0\xc0"s, 1, bfloat16), asarray({1.5, -2.0}, bfloat16)));
  EXPECT_FAILS(FileError, "if they are bfloat16, ask", load_npy(raw, "abcd"));
  EXPECT_FAILS(DTypeError, "save as .safetensors", save(folder_ / "x.npy", ones({1}, bfloat16)));
  EXPECT_FAILS(DTypeError, "save as .safetensors", save(folder_ / "x.npz", ones({1}, bfloat16)));
}

TEST_F(Npy, ACastFollowsTheSwapOfBytes) {
  EXPECT_TRUE(same(load_npy(header("'>i2'", "(2, 2)", true), "\0\1\0\2\1\0\xff\xff"s, 1, float64),
                   asarray({{1, 256}, {2, -1}}, float64)));
  EXPECT_FAILS(DTypeError, "would lose a part", load_npy(header("'<c8'", "(0,)"), "", 1, float32));
}

class Npz : public FileTest {
 protected:
  std::string archive(bool compress) const {
    save(folder_ / "x.npz", {{"a", zeros({1000}, int8)}, {"b", arange(3)}}, {.compress = compress});
    return folder_.read("x.npz");
  }

  /// Sets a field of the first member's entry in the directory.
  static std::string with_field(std::string bytes, int offset, std::uint32_t value) {
    std::memcpy(&bytes[bytes.find("PK\1\2") + offset], &value, sizeof value);
    return bytes;
  }
};

TEST_F(Npz, CompressionShrinksItAndChangesNothing) {
  EXPECT_GT(archive(false).size(), archive(true).size() + 900);
  EXPECT_TRUE(same(load_all(folder_ / "x.npz").at("a"), zeros({1000}, int8)));
}

TEST_F(Npz, AChangedByteFailsItsChecksumAndSparesTheOtherMembers) {
  std::string bytes = archive(false);
  bytes[600] = 1;
  const TensorFile file(folder_.write("x.npz", bytes));
  EXPECT_FAILS(FileError, "cannot be unpacked: CRC error", file.load("a"));
  EXPECT_HOLDS(file.load("b"), {0, 1, 2});
}

TEST_F(Npz, SizesAreCheckedBeforeTheyAreBelieved) {
  constexpr int kPackedSize = 20;
  constexpr int kSize = 24;
  const std::string bytes = archive(true);
  EXPECT_FAILS(FileError, "past the limit of 1100 to 1",
               load_bytes("x.npz", with_field(bytes, kSize, 1U << 30U)));
  EXPECT_FAILS(FileError, "which the archive lacks",
               load_bytes("x.npz", with_field(bytes, kPackedSize, 1U << 30U)));
  EXPECT_FAILS(FileError, "ends after 72 of the 1000",
               load_all(folder_.write("x.npz", with_field(bytes, kSize, 200))));
  EXPECT_FAILS(FileError, "truncated or damaged zip", load_bytes("x.npz", bytes.substr(0, 200)));
}

}  // namespace
}  // namespace plait::test
