#include "backend/gpu/disk_cache.h"

#include <gtest/gtest.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <functional>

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

/// Whether `check` holds in each of some processes that run side by side.
bool holds_in_children(int count, const std::function<bool()>& check) {
  for (int i = 0; i < count; ++i) {
    if (::fork() == 0) ::_exit(check() ? 0 : 1);
  }
  bool all = true;
  for (int status = 0; count-- > 0; all = all && status == 0) ::wait(&status);
  return all;
}

TEST(DiskCache, ProcessesThatShareItSeeWholeEntriesOrNone) {
  const ScratchFolder folder;
  EXPECT_TRUE(holds_in_children(4, [&] {
    const DiskCache cache(folder.path(), 500'000);
    int found = 0;
    for (int turn = 0; turn < 100; ++turn) {
      const std::string key(1, static_cast<char>('a' + turn % 7));
      const std::string binary(100'000, key[0]);
      cache.keep(key, binary);
      const auto kept = cache.find(key);
      if (kept && kept != binary) return false;
      found += kept ? 1 : 0;
    }
    return found > 0;
  }));
  EXPECT_LE(folder.count(), 7);
}

TEST(DiskCache, AFullOrReadOnlyOneKeepsServingWhatItHas) {
  const ScratchFolder folder;
  const DiskCache cache(folder.path());
  cache.keep("old", "binary");
  const auto only_serves = [&] {
    cache.keep("new", std::string(1000, 'x'));
    return cache.find("new") == std::nullopt && cache.find("old") == "binary";
  };
  EXPECT_TRUE(holds_in_children(1, [&] {
    const rlimit small{100, 100};
    return std::signal(SIGXFSZ, SIG_IGN) != SIG_ERR && ::setrlimit(RLIMIT_FSIZE, &small) == 0 &&
           only_serves();
  }));
  // Permissions do not hold root back.
  constexpr uid_t kNobody = 65534;
  std::filesystem::permissions(folder.path(), std::filesystem::perms{0555});
  EXPECT_TRUE(holds_in_children(
      1, [&] { return (::geteuid() != 0 || ::setuid(kNobody) == 0) && only_serves(); }));
  std::filesystem::permissions(folder.path(), std::filesystem::perms::owner_all);
  EXPECT_EQ(folder.count(), 1);
}

TEST(DiskCache, AFolderThatCannotBeMadeOnlyCostsTime) {
  const ScratchFolder folder;
  const DiskCache cache(folder.write("file", "") + "/cache");
  cache.keep("key", "binary");
  EXPECT_EQ(cache.find("key"), std::nullopt);
}

}  // namespace
}  // namespace plait::test
