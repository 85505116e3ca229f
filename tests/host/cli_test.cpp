#include <gmock/gmock.h>
#include <plait/plait.h>
#include <sys/wait.h>

#include <algorithm>
#include <cmath>

#include "support/expect.h"
#include "support/scratch_folder.h"

namespace plait::test {
namespace {

using testing::HasSubstr;

class Cli : public testing::Test {
 protected:
  /// Runs the command, which is built beside the tests, and returns its exit status.
  int run(const std::string& arguments, const std::string& before = "") {
    const std::string command =
        std::filesystem::canonical("/proc/self/exe").replace_filename("plait");
    // Without this variable, Mesa complains as wgpu starts.
    const std::string line = "export XDG_RUNTIME_DIR=/tmp && cd '" + folder_.path() + "' && " +
                             before + " '" + command + "' " + arguments + " >out 2>err";
    const int status =
        std::system(line.c_str());  // NOLINT(bugprone-command-processor): as a user's shell would.
    out_ = folder_.read("out");
    err_ = folder_.read("err");
    return WEXITSTATUS(status);
  }

  testing::AssertionResult refuses(const std::string& arguments, const std::string& part,
                                   const std::string& before = "") {
    const bool failed = run(arguments, before) != 0;
    if (failed && err_.find(part) != std::string::npos && std::ranges::count(err_, '\n') == 1) {
      return testing::AssertionSuccess();
    }
    return testing::AssertionFailure() << "it printed: " << err_;
  }

  ScratchFolder folder_;
  std::string out_;
  std::string err_;
};

TEST_F(Cli, EvalComputesOnEveryDeviceAndSaves) {
  save(folder_ / "x.npy", asarray({{1.0, 0.0}, {0.0, 2.0}}));
  save(folder_ / "b.npy", asarray({0.0, 1.0}));
  folder_.write("w.csv", "1,2\n3,0\n");
  for (const Device device : devices()) {
    ASSERT_EQ(
        run("eval 'softmax(x @ w.T + b, axis=-1)' x=x.npy w=w.csv b=b.npy -o y.npy --device " +
            to_string(device)),
        0)
        << err_;
    const double low = 1 / (1 + std::exp(3));
    EXPECT_TRUE(near(load(folder_ / "y.npy"), {low, 1 - low, 1 - low, low}));
  }
}

TEST_F(Cli, ACorruptKernelCacheChangesNoResult) {
  std::filesystem::create_directory(folder_ / "kernels");
  for (const Device device : devices()) {
    for (int turn = 0; turn < 2; ++turn) {
      run("eval 'sum(arange(5))' --device " + to_string(device), "PLAIT_CACHE_DIR=kernels");
      EXPECT_EQ(out_, "10\n") << device << err_;
      for (const auto& entry : std::filesystem::directory_iterator(folder_ / "kernels")) {
        const std::string name = "kernels/" + entry.path().filename().string();
        std::string bytes = folder_.read(name);
        ++bytes[bytes.size() / 2];
        folder_.write(name, bytes);
      }
    }
  }
}

TEST_F(Cli, PrintsAndExplains) {
  folder_.write("x.csv", "1,2\n");
  EXPECT_EQ(run("show x.csv"), 0);
  EXPECT_EQ(out_, "int64 (1, 2)\n[[1 2]]\n\nmin  max  mean  std  NaN\n  1    2   1.5  0.5    0\n");
  EXPECT_EQ(run("eval -x x=x.csv --explain"), 0);
  EXPECT_THAT(out_, HasSubstr("kernel 1: program over (2,)"));
  EXPECT_THAT(out_, HasSubstr("[[-1 -2]]\n"));
}

TEST_F(Cli, ShowListsEachTensorOrColumn) {
  save(folder_ / "m.safetensors",
       {{"fc.weight", asarray({{1.0, kNan}, {3.0, 2.0}}, bfloat16)}, {"none", zeros({0})}},
       {.metadata = {{"epoch", "3"}}});
  EXPECT_EQ(run("show m.safetensors"), 0);
  EXPECT_EQ(out_,
            "epoch: 3\n\n"
            "name       dtype     shape   min  max  mean       std  NaN\n"
            "none       float32   (0,)      -    -     -         -    0\n"
            "fc.weight  bfloat16  (2, 2)    1    3     2  0.816497    1\n\n"
            "2 tensors, 4 elements\n");
  folder_.write("x.csv", "name;größe\nAl;1,5\nBo;2,5\nall;4\n");
  EXPECT_EQ(run("show --columns größe --skip-lines -1 x.csv"), 0);
  EXPECT_THAT(out_,
              HasSubstr("column  min  max  mean  std  NaN\ngröße   1.5  2.5     2  0.5    0\n"));
  folder_.write("x.json", R"({"a": ["word"], "b": [1]})");
  EXPECT_TRUE(refuses("show x.json", "has the string 'word'"));
  EXPECT_THAT(out_, HasSubstr("a     cannot be loaded\nb     int64"));
}

TEST_F(Cli, EvalTakesATensorByNameAndConverts) {
  save(folder_ / "a:b.safetensors", {{"fc.weight", eye(2)}, {"fc:0", arange(2)}});
  EXPECT_EQ(run("eval 'w + b' w=a:b.safetensors:fc.weight b=a:b.safetensors:fc:0 -o y.csv"), 0);
  EXPECT_EQ(folder_.read("y.csv"), "1.0,1.0\n0.0,2.0\n");
  EXPECT_TRUE(refuses("eval w w=a:b.safetensors", "holds 2 tensors; choose one of"));
  EXPECT_TRUE(refuses("eval w w=a:b.safetensors:fc", "no tensor named 'fc'"));
  folder_.write("x.txt", "t\n1,234\n");
  EXPECT_TRUE(refuses("eval x x=x.txt", "line 2"));
  EXPECT_EQ(run("eval --thousands , --dtype int16 --header -x x=x.txt"), 0);
  EXPECT_EQ(out_, "[[-1234]]\n");
}

TEST_F(Cli, ConvertKeepsEveryNameAndWhatMetadataItCan) {
  save(folder_ / "m.safetensors", {{"w", eye(2)}, {"b", ones({2})}, {"ids", asarray({2049})}},
       {.metadata = {{"a", "b"}}});
  EXPECT_EQ(run("convert m.safetensors m.npz --compress"), 0);
  EXPECT_TRUE(same(load_all(folder_ / "m.npz").at("w"), eye(2)));
  EXPECT_EQ(run("convert m.safetensors m.safetensors --dtype float16"), 0);
  const TensorFile halves(folder_ / "m.safetensors");
  EXPECT_TRUE(same(halves.load("b"), ones({2}, float16)));
  EXPECT_TRUE(same(halves.load("ids"), asarray({2049})));
  EXPECT_EQ(halves.metadata().at("a"), "b");
  EXPECT_TRUE(refuses("convert m.npz m.csv", "holds one tensor"));
  EXPECT_TRUE(refuses("convert m.npz:w m.csv --skip-lines 3-1", "numbers and ranges"));
}

TEST_F(Cli, MessagesSpellOptionsAsFlags) {
  folder_.write("x.csv", "2023,2024\n1.5,2.5\n");
  EXPECT_TRUE(refuses("show x.csv", "with --header or --no-header"));
  folder_.write("x.csv", "name,v\nA,1\n#B,2\nTotal,3\n");
  EXPECT_TRUE(refuses("show x.csv --columns v", "with --comments or --no-comments"));
  EXPECT_TRUE(refuses("show x.csv --columns v --no-comments", "--skip-lines 4 to leave it out"));
  EXPECT_EQ(run("eval x.T x=x.csv --columns v --no-comments --keep-totals"), 0);
  EXPECT_EQ(out_, "[[1 2 3]]\n");
  folder_.write("x.csv", "1 234\n");
  EXPECT_TRUE(refuses("show x.csv", "--thousands space"));
}

TEST_F(Cli, ShowNumbersTheColumnsWhoseNamesItCannotDecode) {
  folder_.write("x.csv", "\xe2\xe5\xf1\n7\n");
  EXPECT_EQ(run("show x.csv"), 0);
  EXPECT_THAT(out_, HasSubstr("\n0         7"));
  EXPECT_THAT(err_, HasSubstr("--encoding"));
  EXPECT_EQ(run("show x.csv --encoding cp1251"), 0);
  EXPECT_THAT(out_, HasSubstr("\nвес       7"));
}

TEST_F(Cli, ContractsAndPlans) {
  folder_.write("x.csv", "1,2\n3,4\n");
  EXPECT_EQ(run("eval 'einsum(\"ij,jk->i\", x, x) + einsum(x, [0, 0]) - trace(x)' x=x.csv"), 0);
  EXPECT_EQ(out_, "[17 37]\n");
  folder_.write(
      "net.json",
      R"({"inputs": [[0, 1], [1, 2], [2]], "output": [0], "sizes": {"0": 10, "1": 20, "2": 30}})");
  EXPECT_EQ(run("plan net.json"), 0);
  EXPECT_THAT(out_, HasSubstr("10^2.90\n"));
  EXPECT_EQ(run("plan net.json --json --memory-limit 15"), 0);
  EXPECT_LE(Plan::from_json(out_).peak_elements, 15);
  EXPECT_TRUE(refuses("plan x.csv", "plan: x.csv: parse error at line 1"));
  folder_.write("net.json", R"({"inputs": ["ab"], "output": "a", "sizes": {"a": 2, "b": 0.5}})");
  EXPECT_TRUE(refuses("plan net.json", "the extent of label b is not a whole number"));
}

TEST_F(Cli, ListsEveryBackend) {
  EXPECT_EQ(run("devices", "PLAIT_NUM_THREADS=3"), 0);
  EXPECT_THAT(out_, HasSubstr("GiB, 3 threads"));
  EXPECT_THAT(out_, HasSubstr("\ncuda"));
  EXPECT_THAT(out_, HasSubstr("\nvulkan"));
  EXPECT_THAT(out_, HasSubstr("\nrocm"));
  EXPECT_THAT(out_, HasSubstr("compiles but has not been run on hardware"));
}

#if PLAIT_WITH_VULKAN
TEST_F(Cli, WithoutAVulkanLoaderOrDriverItSaysSoAndTheCpuWorks) {
  const std::string no_driver = "VK_DRIVER_FILES=absent.json VK_ICD_FILENAMES=absent.json";
  if (refuses("eval 'arange(3)' --device vulkan", "cannot load the Vulkan loader"))
    GTEST_SKIP() << err_;
  EXPECT_TRUE(
      refuses("eval 'arange(3)' --device vulkan", "the Vulkan loader finds no driver", no_driver));
  folder_.write("libvulkan.so.1", "");
  const std::string no_loader = "LD_LIBRARY_PATH=.:$LD_LIBRARY_PATH";
  EXPECT_TRUE(
      refuses("eval 'arange(3)' --device vulkan", "cannot load the Vulkan loader", no_loader));
  for (const std::string& lack : {no_driver, no_loader}) {
    EXPECT_EQ(run("eval 'sum(arange(4))'", lack), 0);
    EXPECT_EQ(out_, "6\n");
  }
}
#endif

TEST_F(Cli, AGpuThatNoCompilerKnowsIsNotTheDefaultAndSaysWhy) {
  const std::string fakes =
      std::filesystem::canonical("/proc/self/exe").parent_path() / "../tests/cuda/fakes";
  const std::string driver = "PLAIT_DEVICE= LD_LIBRARY_PATH=" + fakes +
                             "/driver:$LD_LIBRARY_PATH CONDA_PREFIX=" + fakes + "/12.1 ";
  EXPECT_EQ(run("devices", driver + "FAKE_CUDA='13000 35 70'"), 0);
  EXPECT_THAT(out_, testing::ContainsRegex("cuda:1 +Fake 70, 1.0 GiB \\(default\\)"));
  EXPECT_THAT(out_, testing::ContainsRegex("cuda:0 +unavailable: [^\n]* compute capability 3.5"));
  EXPECT_EQ(run("devices", driver + "FAKE_CUDA='13000 35'"), 0);
  EXPECT_THAT(out_, testing::ContainsRegex("cuda +unavailable: [^\n]* compute capability 3.5"));
}

TEST_F(Cli, ConvertQuantisesMatricesAndKeepsMetadata) {
  const Tensor w = reshape(sin(arange(128.0, "cpu")), {2, 64});
  save(folder_ / "m.gguf", {{"w", w}, {"gain", w[0]}, {"odd", w[{Slice(), Slice(0, 3)}]}},
       {.typed_metadata = {{"layers", full({}, 3, {uint16, "cpu"})}}});
  ASSERT_EQ(run("convert m.gguf q.gguf --quantize Q8_0 --progress"), 0) << err_;
  EXPECT_THAT(err_, HasSubstr("writing: 3 of 3 tensors\n"));
  EXPECT_THAT(err_, HasSubstr("1 of the matrices are left as they were"));
  const TensorFile file(folder_ / "q.gguf", "cpu");
  EXPECT_EQ(std::get<Tensor>(file.typed_metadata().at("layers")).dtype(), uint16);
  EXPECT_TRUE(same(file.load("w"), quantize(w, "q8_0")));
  EXPECT_TRUE(same(file.load("gain"), w[0]));

  EXPECT_EQ(run("show q.gguf"), 0);
  EXPECT_THAT(out_, testing::ContainsRegex("layers: 3\n.*w +q8_0 +\\(2, 64\\)"));
  ASSERT_EQ(run("convert q.gguf m.safetensors.index.json --shard-bytes 300"), 0) << err_;
  EXPECT_EQ(err_, "");
  EXPECT_TRUE(
      same(TensorFile(folder_ / "m.safetensors.index.json", "cpu").load("w"), file.load("w")));
  EXPECT_TRUE(refuses("convert m.gguf q.npz --quantize q4_0", "only .gguf holds q4_0"));
  EXPECT_TRUE(refuses("convert m.gguf q.gguf --quantize q3", "no format named 'q3'"));
}

TEST_F(Cli, ASoftwareGpuIsNeverTheDefault) {
  EXPECT_EQ(run("devices", "PLAIT_DEVICE="), 0);
  EXPECT_THAT(out_, HasSubstr("(default)"));
  EXPECT_THAT(out_, testing::Not(testing::ContainsRegex("llvmpipe[^\n]*default")));
}

TEST_F(Cli, FailsInOneLine) {
  EXPECT_TRUE(refuses("", "devices, show, eval, convert or plan"));
  EXPECT_TRUE(refuses("show absent.npy", "cannot read absent.npy"));
  EXPECT_TRUE(refuses("eval x x.npy", "not of the form name=FILE"));
  EXPECT_TRUE(refuses("eval 1 --device tpu", "no backend named 'tpu'"));
  EXPECT_TRUE(refuses("eval 1", "PLAIT_DEVICE", "PLAIT_DEVICE=tpu"));
  EXPECT_TRUE(refuses("devices", "PLAIT_NUM_THREADS", "PLAIT_NUM_THREADS=many"));
}

TEST_F(Cli, LeavesNoHalfWrittenOutput) {
  folder_.write("y.npy", "old");
  EXPECT_TRUE(
      refuses("eval 'arange(100000)' -o y.npy --device cpu", "too large", "ulimit -f 8 &&"));
  EXPECT_EQ(folder_.read("y.npy"), "old");
  EXPECT_EQ(folder_.count(), 3);
}

}  // namespace
}  // namespace plait::test
