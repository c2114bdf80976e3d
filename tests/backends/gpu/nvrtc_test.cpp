#include "backends/cuda/nvrtc.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <thread>
#include <vector>

#include <plait/errors.hpp>

namespace plait::cuda {
namespace {

void expect_compiles(const std::filesystem::path& file, int architecture) {
  std::ostringstream source;
  source << std::ifstream(file).rdbuf();
  try {
    EXPECT_TRUE(compile(source.str(), architecture).starts_with("\177ELF")) << file;
  } catch (const DeviceError& error) {
    ADD_FAILURE() << file << " for sm_" << architecture << ": " << error.what();
  }
}

TEST(Nvrtc, CompilesEveryKernelThatTheOtherTestsGenerated) {
  const char* folder = std::getenv("PLAIT_DUMP_KERNELS");
  if (folder == nullptr || !std::filesystem::exists(folder)) GTEST_SKIP() << "no test has run on a device";
  std::vector<std::filesystem::path> files;
  for (const auto& entry : std::filesystem::directory_iterator(folder))
    if (entry.path().extension() == ".cu") files.push_back(entry.path());
  EXPECT_FALSE(files.empty());
  // The source is the same for both architectures, so the kernels of each kind take them in turn.
  std::ranges::sort(files);
  std::atomic<std::size_t> next = 0;
  std::vector<std::thread> threads(std::max(std::thread::hardware_concurrency(), 1U));
  for (std::thread& thread : threads)
    thread = std::thread([&] {
      for (std::size_t i = next++; i < files.size(); i = next++) expect_compiles(files[i], i % 2 == 0 ? 80 : 90);
    });
  for (std::thread& thread : threads) thread.join();
}

TEST(Nvrtc, SaysWhatIsWrongWithAKernel) {
  try {
    compile("__global__ void f() { missing(); }", 80);
    FAIL();
  } catch (const DeviceError& error) {
    EXPECT_NE(std::string(error.what()).find("missing"), std::string::npos);
  }
}

TEST(Nvrtc, GivesPtxForAGpuNewerThanItself) {
  EXPECT_NE(compile("__global__ void f() {}", 990).find(".target"), std::string::npos);
}

}  // namespace
}  // namespace plait::cuda
