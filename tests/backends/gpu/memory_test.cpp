#include <thread>

#include <plait/errors.hpp>

#include "backends/gpu/device_test.hpp"

namespace plait::gpu::test {
namespace {

// Together these go several times round any staging memory, and the host's copy changes as soon as each has returned.
TEST_P(DeviceTest, UploadsAreDoneWithTheHostsMemory) {
  std::vector<std::size_t> sizes(300, 1);
  sizes.insert(sizes.end(), {4099, 3 << 20, 255, 21 << 20, 5, 7 << 20, 1});
  std::string expected;
  for (std::size_t i = 0; i < sizes.size(); ++i) expected.append(sizes[i], static_cast<char>(i));
  void* memory = device().allocate(expected.size());
  std::size_t offset = 0;
  for (const std::size_t size : sizes) {
    std::string piece = expected.substr(offset, size);
    device().upload(memory, offset, piece.data(), size);
    std::fill(piece.begin(), piece.end(), '?');
    offset += size;
  }
  std::string actual(expected.size() - 3, '\0');
  device().download(actual.data(), memory, 3, actual.size());
  EXPECT_TRUE(actual == expected.substr(3));
  device().release(memory, expected.size());
}

TEST_P(DeviceTest, WorkGoesOnAfterMemoryRunsOut) {
  EXPECT_THROW(device().allocate(std::size_t{1} << 50), StorageError);
  EXPECT_THROW(device().allocate(~std::size_t{0}), StorageError);
  keep(random(float32, 1000));
  expect_all_same();
  device().empty_cache();
}

TEST_P(DeviceTest, AnyThreadMayCall) {
  const auto count_up = [&](int step) {
    std::int32_t value = 0;
    void* memory = device().allocate(sizeof value);
    device().upload(memory, 0, &value, sizeof value);
    for (int i = 0; i < 200; ++i) {
      void* next = device().allocate(sizeof value);
      Program program;
      const auto x = program.load({memory, int32, 0, {}});
      store(program, program.apply(Op::add, int32, x, program.constant(int32, step)), {next, int32, 0, {}});
      device().run(program);
      device().release(std::exchange(memory, next), sizeof value);
    }
    device().download(&value, memory, 0, sizeof value);
    device().release(memory, sizeof value);
    EXPECT_EQ(value, 200 * step);
  };
  std::vector<std::thread> threads;
  for (int step = 1; step <= 4; ++step) threads.emplace_back(count_up, step);
  for (std::thread& thread : threads) thread.join();
}

}  // namespace
}  // namespace plait::gpu::test
