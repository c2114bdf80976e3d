#include "backends/gpu/disk_cache.hpp"

#include <gtest/gtest.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <fstream>

#include "backends/gpu/scratch_folder.hpp"

namespace plait::gpu::test {
namespace {

namespace fs = std::filesystem;

TEST(DiskCache, KeepsValuesForALaterProcess) {
  const ScratchFolder folder;
  const std::string binary("a\0\nb", 4);
  DiskCache(folder.path() / "not/yet/there").store("key", binary);
  const DiskCache later(folder.path() / "not/yet/there");
  EXPECT_EQ(later.find("key"), binary);
  EXPECT_EQ(later.find("other"), std::nullopt);
}

TEST(DiskCache, AnyDamageIsAMissThatStoringMends) {
  const ScratchFolder folder;
  DiskCache cache(folder.path());
  cache.store("key", "value");
  const fs::path file = folder.files().at(0);
  for (std::uintmax_t place = 0, size = fs::file_size(file); place < size; ++place) {
    std::fstream(file, std::ios::in | std::ios::out).seekp(static_cast<std::streamoff>(place)).put('#');
    EXPECT_EQ(cache.find("key"), std::nullopt);
    cache.store("key", "value");
    fs::resize_file(file, place);
    EXPECT_EQ(cache.find("key"), std::nullopt);
    cache.store("key", "value");
    EXPECT_EQ(cache.find("key"), "value");
  }
}

TEST(DiskCache, AFolderThatCannotBeWrittenIsOnlyAMiss) {
  const ScratchFolder folder;
  std::ofstream(folder.path() / "file") << "in the way";
  for (const fs::path& path : {folder.path() / "file/cache", fs::path()}) {
    DiskCache cache(path);
    cache.store("key", "value");
    EXPECT_EQ(cache.find("key"), std::nullopt);
  }
  EXPECT_EQ(folder.files().size(), 1);
}

TEST(DiskCache, AFullDiskKeepsOldEntriesAndLeavesNoDraft) {
  const ScratchFolder folder;
  DiskCache cache(folder.path());
  cache.store("key", "old");
  rlimit before{};
  getrlimit(RLIMIT_FSIZE, &before);
  const rlimit small{100, before.rlim_max};
  const auto handler = std::signal(SIGXFSZ, SIG_IGN);
  setrlimit(RLIMIT_FSIZE, &small);
  // The short value fails only when the stream is closed.
  for (const std::size_t size : {200, 200000}) cache.store("key", std::string(size, 'v'));
  setrlimit(RLIMIT_FSIZE, &before);
  std::signal(SIGXFSZ, handler);
  EXPECT_EQ(cache.find("key"), "old");
  EXPECT_EQ(folder.files().size(), 1);
  cache.store("key", "new");
  EXPECT_EQ(cache.find("key"), "new");
}

TEST(DiskCache, StaysInBoundsAndDropsWhatWasUsedLongestAgo) {
  const ScratchFolder folder;
  std::ofstream(folder.path() / "notes.txt") << "not the cache's";
  DiskCache cache(folder.path(), 20000);
  const std::string value(1000, 'v');
  for (int i = 0; i < 60; ++i) {
    cache.store(std::to_string(i), value);
    std::uintmax_t total = 0;
    for (const fs::path& file : folder.files()) {
      total += fs::file_size(file);
      fs::last_write_time(file, fs::last_write_time(file) - std::chrono::minutes(1));
    }
    EXPECT_LE(total, 20000);
    EXPECT_EQ(cache.find("0"), value);
  }
  EXPECT_EQ(cache.find("1"), std::nullopt);
  EXPECT_EQ(cache.find("59"), value);
  EXPECT_TRUE(fs::exists(folder.path() / "notes.txt"));
}

TEST(DiskCache, TwoProcessesNeverSeeHalfAnEntry) {
  const ScratchFolder folder;
  const std::string values[] = {std::string(100000, 'a'), std::string(50000, 'b')};
  const auto always_whole = [&](const std::string& own) {
    DiskCache cache(folder.path());
    for (int i = 0; i < 100; ++i) {
      cache.store("key", own);
      const auto found = cache.find("key");
      if (found != values[0] && found != values[1]) return false;
    }
    return true;
  };
  const pid_t child = fork();
  ASSERT_GE(child, 0);
  if (child == 0) _exit(always_whole(values[0]) ? 0 : 1);
  EXPECT_TRUE(always_whole(values[1]));
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
  EXPECT_EQ(folder.files().size(), 1);
}

TEST(DiskCache, FindsItsFolderFromTheEnvironment) {
  setenv("PLAIT_CACHE_DIR", "/own", 1);
  setenv("XDG_CACHE_HOME", "/xdg", 1);
  setenv("HOME", "/home/someone", 1);
  EXPECT_EQ(DiskCache::default_folder(), "/own/kernels");
  unsetenv("PLAIT_CACHE_DIR");
  EXPECT_EQ(DiskCache::default_folder(), "/xdg/plait/kernels");
  setenv("XDG_CACHE_HOME", "", 1);
  EXPECT_EQ(DiskCache::default_folder(), "/home/someone/.cache/plait/kernels");
  unsetenv("HOME");
  EXPECT_EQ(DiskCache::default_folder(), "");
}

}  // namespace
}  // namespace plait::gpu::test
