// What holds for every format.
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstring>
#include <random>
#include <thread>

#include "support/file_test.h"

namespace plait::test {
namespace {

namespace fs = std::filesystem;
using namespace std::string_literals;

using Files = FileTest;
using Named = std::map<std::string, Tensor>;

constexpr std::array kNamingFiles{"x.npz", "x.safetensors", "x.json", "x.msgpack"};
constexpr std::array kAllFiles{"x.npy",     "x.npz", "x.safetensors", "x.json",
                               "x.msgpack", "x.csv", "x.tsv",         "x.txt"};

bool can_hold(const std::string& name, const Tensor& x) {
  if (name.ends_with("sv") || name.ends_with("txt"))
    return x.ndim() == 2 && x.size() > 0 && !is_complex(x.dtype());
  return x.dtype() != bfloat16 || !name.starts_with("x.np");
}

/// Every pattern of bits is as likely as any other, so NaN, subnormals and extremes all come up.
Tensor random_bits(std::mt19937_64& random, DType dtype, const Shape& shape) {
  std::vector<std::byte> bytes(zeros(shape).size() * itemsize(dtype));
  for (std::byte& byte : bytes)
    byte = static_cast<std::byte>(random() & (dtype == bool_ ? 1U : 255U));
  return asarray(bytes, dtype, shape);
}

TEST_F(Files, AnyValuesOfAnyDTypeAndViewComeBackExactly) {
  std::mt19937_64 random(GTEST_FLAG_GET(random_seed));
  for (const DType dtype : all_dtypes) {
    const Tensor x = random_bits(random, dtype, {40, 25});
    for (const Tensor& view : {x.T(), x[{1, 1}], x[Slice(0, 0)], broadcast_to(x[0], {2, 2, 25})}) {
      for (const std::string name : kAllFiles) {
        if (!can_hold(name, view)) continue;
        save(folder_ / name, view);
        const bool is_table = !can_hold(name, x[0]);
        EXPECT_TRUE(same(load(folder_ / name, is_table ? Options(dtype) : Options()), view))
            << name;
      }
    }
  }
}

TEST_F(Files, SpecialValuesComeBackExactly) {
  // The shortest spelling of this float is another's, if it is read by way of a double.
  const Tensor floats =
      asarray({{kNan, kInf, -kInf}, {-0.0, 0x1p-149, double{7.038531e-26F}}}, float32);
  const Tensor whole = asarray({{INT64_MIN, INT64_MAX}});
  const Tensor large = asarray({{UINT64_MAX, std::uint64_t{1}}}, uint64);
  for (const std::string name : kAllFiles) {
    save(folder_ / name, floats);
    EXPECT_TRUE(same(load(folder_ / name, float32), floats)) << name;
    for (const Tensor& x : {whole, large, asarray({{100, 200}}), asarray({{1, 2}}, float64)}) {
      save(folder_ / name, x);
      EXPECT_TRUE(same(load(folder_ / name), x)) << name;
    }
  }
}

TEST_F(Files, NamesAreKept) {
  const Named tensors{{"fc.weight", eye(2)},
                      {"data", arange(3)},
                      {"shape", arange(1)},
                      {"weight_map", ones({})},
                      {"größe/\"a\"", zeros({0, 2}, int8)},
                      {"", ones({1})}};
  for (const std::string name : kNamingFiles) {
    save(folder_ / name, tensors);
    const Named loaded = load_all(folder_ / name);
    ASSERT_EQ(loaded.size(), tensors.size()) << name;
    for (const auto& [key, x] : tensors) EXPECT_TRUE(same(loaded.at(key), x)) << name;
    EXPECT_FAILS(FileError, "holds 6 tensors; choose one of '", load(folder_ / name));
    EXPECT_FAILS(FileError, "no tensor named 'w'; there are '",
                 TensorFile(folder_ / name).load("w"));

    save(folder_ / name, Named());
    EXPECT_TRUE(load_all(folder_ / name).empty()) << name;
    save(folder_ / name, eye(2));
    EXPECT_FALSE(TensorFile(folder_ / name).has_names()) << name;
    EXPECT_FAILS(FileError, "with no name; use load", load_all(folder_ / name));
    EXPECT_FAILS(ValueError, "is not UTF-8", save(folder_ / name, {{"\xff", eye(2)}}));
  }
}

TEST_F(Files, RequiresGradComesBackAsALeafInAnyFloatingDType) {
  const Tensor w = ones({2}).set_requires_grad();
  for (const std::string name : {"x.safetensors", "x.json", "x.msgpack"}) {
    save(folder_ / name, {{"w", w * 3}, {"plain", ones({2})}});
    const Named loaded = load_all(folder_ / name, float64);
    EXPECT_FALSE(loaded.at("plain").requires_grad()) << name;
    EXPECT_TRUE(loaded.at("w").is_leaf()) << name;
    sum(loaded.at("w") * loaded.at("w")).backward();
    EXPECT_HOLDS(loaded.at("w").grad(), {6, 6}) << name;

    save(folder_ / name, w);
    EXPECT_TRUE(load(folder_ / name).requires_grad()) << name;
    EXPECT_FALSE(load(folder_ / name, int8).requires_grad()) << name;
    EXPECT_TRUE(TensorFile(folder_ / name).metadata().empty()) << name;
  }
  EXPECT_FAILS(FileError, "a tensor of int8 requires gradients",
               load_bytes("x.json", R"({"data": [1], "dtype": "int8", "requires_grad": true})"));
}

TEST_F(Files, TheContentsTellTheFormatWhateverTheName) {
  const Tensor x = asarray({{1, 2}, {3, 4}});
  for (const std::string name : kAllFiles) {
    save(folder_ / name, x);
    for (const std::string other : {"y", "y.dat", "y.CSV"})
      EXPECT_TRUE(same(load_bytes(other, folder_.read(name)), x)) << name << " as " << other;
  }
  save(folder_ / "Y.SafeTensors", x);
  EXPECT_EQ(folder_.read("Y.SafeTensors"), folder_.read("x.safetensors"));
}

TEST_F(Files, OtherFormatsAreRefusedByName) {
  EXPECT_FAILS(FileError, "is a Python pickle", load_bytes("x.npy", "\x80\4\x95"));
  EXPECT_FAILS(FileError, "gzip", load_bytes("x.csv.gz", "\x1f\x8b\b"));
  EXPECT_FAILS(FileError, "git lfs pull",
               load_bytes("x.safetensors", "version https://git-lfs.github.com/spec/v1\n"));
  EXPECT_FAILS(FileError, "neither UTF-8 text nor", load_bytes("x.bin", "\1\2\0\3"s));
  EXPECT_FAILS(FileError, "No such file", load(folder_ / "absent.npy"));
  EXPECT_FAILS(FileError, "Is a directory", load(folder_.path()));
  EXPECT_FAILS(ValueError, "null character", load(folder_ / "x.npy\0y"s));
  EXPECT_FAILS(FileError, "no columns to choose",
               load_bytes("x.json", "[[1]]", {}, {.columns = {0}}));
}

TEST_F(Files, EveryTruncationIsRefusedWithoutAllocating) {
  for (const std::string name : {"x.npy", "x.npz", "x.safetensors", "x.json", "x.msgpack"}) {
    save(folder_ / name, arange(20));
    const std::string whole = folder_.read(name);
    const std::size_t end = whole.size() - (name == "x.json" ? 1 : 0);  // A newline follows.
    reset_stats();
    for (std::size_t size = 0; size < end; ++size)
      EXPECT_FAILS(Error, name, load_bytes(name, whole.substr(0, size))) << size;
    if (name != "x.json" && name != "x.msgpack") {
      EXPECT_LE(stats().peak_bytes - stats().bytes_in_use, 1) << name;
    }
  }
}

TEST_F(Files, RandomDamageGivesATensorOrAnErrorThatNamesTheFile) {
  std::mt19937_64 random(GTEST_FLAG_GET(random_seed));
  for (const std::string name : kAllFiles) {
    save(folder_ / name, reshape(arange(-3.0, 3.0), {2, 3}));
    const std::string whole = folder_.read(name);
    int refusals = 0;
    for (int trial = 0; trial < 300; ++trial) {
      std::string bytes = whole;
      const char stray =
          trial % 2 == 0 ? static_cast<char>(random()) : whole[random() % whole.size()];
      bytes.replace(random() % bytes.size(), random() % 2, 1 + random() % 2, stray);
      try {
        EXPECT_LE(load_bytes(name, bytes).size(), 12) << bytes;
      } catch (const Error& error) {
        ++refusals;
        EXPECT_NE(std::strstr(error.what(), name.c_str()), nullptr) << error.what();
      }
    }
    EXPECT_GT(refusals, 0) << name;
  }
}

TEST_F(Files, APipeIsReadInAnyFormat) {
  const std::string pipe = folder_ / "pipe";
  ASSERT_EQ(::mkfifo(pipe.c_str(), 0600), 0);
  const Tensor x = reshape(arange(30000), {-1, 3});
  for (const std::string name : kAllFiles) {
    save(folder_ / name, x);
    const std::jthread writer([&] { folder_.write("pipe", folder_.read(name)); });
    EXPECT_TRUE(same(load(pipe), x)) << name;
  }
}

TEST_F(Files, ATensorOwesItsFileNothing) {
  const Tensor x = reshape(arange(30000), {-1, 3});
  for (const std::string name : kAllFiles) {
    save(folder_ / name, x);
    const TensorFile open(folder_ / name);
    const Tensor pending = load(folder_ / name) + 1;
    save(folder_ / name, pending);
    EXPECT_TRUE(same(open.load(), x)) << name;
    const Tensor loaded = load(folder_ / name);
    fs::resize_file(folder_ / name, 0);
    EXPECT_TRUE(same(loaded, x + 1)) << name;
  }
}

TEST_F(Files, AFileThatIsCutShortWhileItIsOpenIsAnError) {
  for (const std::string name : {"x.npy", "x.npz", "x.safetensors"}) {
    save(folder_ / name, arange(30000));
    const TensorFile open(folder_ / name);
    fs::resize_file(folder_ / name, 1000);
    EXPECT_FAILS(FileError, "has been cut short", open.load());
  }
}

TEST_F(Files, AFailedSaveLeavesTheOldFile) {
  // While it is held, reading a part of it computes all of it.
  const Tensor vast = sin(arange(std::int64_t{1} << 50));
  const Tensor doomed = reshape(vast[0], {1, 1});
  for (const std::string name : kAllFiles) {
    EXPECT_FAILS(OutOfMemoryError, "no room", save(folder_.write(name, "old"), doomed));
    EXPECT_EQ(folder_.read(name), "old");
  }
  const Tensor x = ones({1});
  EXPECT_FAILS(FileError, "cannot write", save(folder_ / "absent/x.npy", x));
  EXPECT_FAILS(FileError, "cannot tell the format", save(folder_ / "x.xlsx", x));
  EXPECT_FAILS(FileError, "holds one tensor", save(folder_ / "x.npy", {{"a", x}}));
  EXPECT_FAILS(FileError, "only .safetensors and .gguf hold",
               save(folder_ / "x.npz", x, {.metadata = {{"a", "b"}}}));
  EXPECT_FAILS(FileError, "only .npz can be", save(folder_ / "x.json", x, {.compress = true}));
  EXPECT_FAILS(FileError, "shards hold tensors with names",
               save(folder_ / "m.safetensors.index.json", x));
  EXPECT_EQ(folder_.count(), std::ssize(kAllFiles));
}

/// The limit on a file's size stands in for a full disk, or kills the process in mid-write.
[[noreturn]] void save_past_a_limit(const std::string& path, bool is_fatal) {
  const rlimit no_core{0, 0};
  const rlimit limit{20000, 20000};
  ::setrlimit(RLIMIT_CORE, &no_core);
  ::setrlimit(RLIMIT_FSIZE, &limit);
  std::signal(SIGXFSZ, is_fatal ? SIG_DFL : SIG_IGN);
  ::_exit(throws<FileError>([&] { save(path, reshape(arange(30000), {-1, 3})); }, "too large") ? 0
                                                                                               : 1);
}

TEST_F(Files, AFullDiskOrAKillLeavesTheOldFile) {
  for (const std::string name : kAllFiles) {
    const std::string path = folder_.write(name, "old");
    const std::ptrdiff_t before = folder_.count();
    EXPECT_EXIT(save_past_a_limit(path, false), testing::ExitedWithCode(0), "") << name;
    EXPECT_EQ(folder_.count(), before);
    EXPECT_EXIT(save_past_a_limit(path, true), testing::KilledBySignal(SIGXFSZ), "") << name;
    EXPECT_EQ(folder_.read(name), "old");
  }
}

TEST_F(Files, SavingKeepsLinksAndPermissions) {
  fs::create_symlink("real.npy", folder_ / "link.npy");
  save(folder_ / "link.npy", ones({1}));
  fs::permissions(folder_ / "real.npy", fs::perms::owner_read | fs::perms::owner_write);
  save(folder_ / "link.npy", zeros({1}));
  EXPECT_TRUE(fs::is_symlink(folder_ / "link.npy"));
  EXPECT_EQ(fs::status(folder_ / "real.npy").permissions(),
            fs::perms::owner_read | fs::perms::owner_write);
  EXPECT_HOLDS(load(folder_ / "real.npy"), {0});
}

TEST_F(Files, ThreadsShareAnOpenFile) {
  for (const std::string name : kNamingFiles) {
    save(folder_ / name,
         {{"0", full({50000}, 0)}, {"1", full({50000}, 1)}, {"2", full({50000}, 2)}});
    const TensorFile file(folder_ / name);
    std::vector<std::jthread> threads;
    threads.reserve(3);
    for (int i = 0; i < 3; ++i)
      threads.emplace_back([&, i] { EXPECT_HOLDS(sum(file.load(std::to_string(i))), 50000 * i); });
  }
}

}  // namespace
}  // namespace plait::test
