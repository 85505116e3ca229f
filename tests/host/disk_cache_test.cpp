#include "backend/gpu/disk_cache.h"

#include <gtest/gtest.h>

#include "support/scratch_folder.h"

namespace plait::test {
namespace {

using gpu::DiskCache;

TEST(DiskCache, FindsWhatWasKeptUnderItsKeyAlone) {
  const ScratchFolder folder;
  const std::string binary("a\n\0b", 4);
  DiskCache(folder / "new").keep("key", binary);
  EXPECT_EQ(DiskCache(folder / "new").find("key"), binary);
  EXPECT_EQ(DiskCache(folder / "new").find("other"), std::nullopt);
}

TEST(DiskCache, IgnoresADamagedEntry) {
  const ScratchFolder folder;
  const DiskCache cache(folder.path());
  cache.keep("key", "binary");
  const std::string name = std::filesystem::directory_iterator(folder.path())->path().filename();
  const std::string entry = folder.read(name);
  for (const std::string& damaged :
       {entry + 'x', entry.substr(0, entry.size() - 1), std::string()}) {
    folder.write(name, damaged);
    EXPECT_EQ(cache.find("key"), std::nullopt);
  }
}

TEST(DiskCache, StaysWithinItsLimitAndLeavesOtherFiles) {
  const ScratchFolder folder;
  folder.write("notes.txt", "mine");
  const DiskCache cache(folder.path(), 3500);
  for (int i = 0; i < 10; ++i) cache.keep(std::to_string(i), std::string(1000, 'x'));
  EXPECT_EQ(folder.count(), 3 + 1);
  EXPECT_EQ(folder.read("notes.txt"), "mine");
}

TEST(DiskCache, AFolderThatCannotBeMadeOnlyCostsTime) {
  const ScratchFolder folder;
  const DiskCache cache(folder.write("file", "") + "/cache");
  cache.keep("key", "binary");
  EXPECT_EQ(cache.find("key"), std::nullopt);
}

}  // namespace
}  // namespace plait::test
