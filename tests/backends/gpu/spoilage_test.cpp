#include <thread>

#include <plait/errors.hpp>

#include "backends/gpu/device_test.hpp"

// Which memory a bad index spoils. tests/python/test_bad_indices.py follows it through the public operations.
namespace plait::gpu::test {
namespace {

/// Rows of four floats on a device.
class Rows {
 public:
  Rows(Backend& device, int64_t count) : device_(device), count_(count), memory_(device.allocate(count * kRowBytes)) {
    for (int64_t row = 0; row < count; ++row) overwrite(row);
  }
  Rows(const Rows&) = delete;
  Rows& operator=(const Rows&) = delete;
  ~Rows() { device_.release(memory_, count_ * kRowBytes); }

  void* memory() const { return memory_; }
  Access at(int64_t row) const { return {memory_, float32, 4 * row, {1}}; }

  void overwrite(int64_t row) const {
    const float ones[4] = {1, 1, 1, 1};
    device_.upload(memory_, row * kRowBytes, ones, kRowBytes);
  }

  /// Fills `row` from a table of two rows.
  void look_up(int64_t row, int64_t index) const {
    const Rows table(device_, 2);
    const Rows indices(device_, 1);
    device_.upload(indices.memory_, 0, &index, sizeof index);
    Selection selection{"lookup", {4}, table.at(0), at(row), {{{indices.memory_, int64, 0, {0}}, 2, 4}}, false};
    device_.gather(selection);
  }

  void copy(int64_t row, const Access& from) const {
    Program program;
    program.shape = {4};
    store(program, program.load(from), at(row));
    device_.run(program);
  }

  /// Of the IndexError that reading throws, or empty.
  std::string message(int64_t first, int64_t count = 1) const {
    std::vector<float> host(4 * count);
    try {
      device_.download(host.data(), memory_, first * kRowBytes, count * kRowBytes);
      return "";
    } catch (const IndexError& error) {
      return error.what();
    }
  }
  bool is_spoilt(int64_t first, int64_t count = 1) const { return !message(first, count).empty(); }

 private:
  static constexpr std::size_t kRowBytes = 4 * sizeof(float);

  Backend& device_;
  int64_t count_;
  void* memory_;
};

TEST_P(DeviceTest, EachResultKeepsItsOwnBadIndexHoweverMuchWorkFollows) {
  const Rows rows(device(), 3);
  rows.look_up(0, 5);
  for (int step = 0; step < 2500; ++step) rows.look_up(1, step % 2);
  rows.look_up(2, -9);
  for (int reading = 0; reading < 2; ++reading) {
    EXPECT_FALSE(rows.is_spoilt(1));
    EXPECT_TRUE(rows.message(2).starts_with("lookup: index -9 is out of range for a dimension of size 2"));
    EXPECT_TRUE(rows.message(0).starts_with("lookup: index 5 "));
  }
  device().synchronize();
}

TEST_P(DeviceTest, ResultsOfOnePassAreSpoiltApart) {
  const Rows in(device(), 2);
  const Rows out(device(), 2);
  in.look_up(1, 5);
  Program program;
  program.shape = {4};
  const auto sound = program.apply(Op::neg, float32, program.load(in.at(0)));
  store(program, sound, out.at(0));
  store(program, program.apply(Op::add, float32, sound, program.load(in.at(1))), out.at(1));
  device().run(program);
  EXPECT_FALSE(out.is_spoilt(0));
  EXPECT_TRUE(out.is_spoilt(1));
}

TEST_P(DeviceTest, ManyPiecesOfOneStorageAreSpoiltAndMendedApart) {
  constexpr int64_t kRows = 700;
  const Rows rows(device(), kRows);
  for (int64_t row = 0; row < kRows; ++row) rows.look_up(row, row % 100 == 3 ? 2 : 1);
  for (int64_t row = 0; row < kRows; ++row) ASSERT_EQ(rows.is_spoilt(row), row % 100 == 3) << row;
  for (int64_t row = 0; row < kRows; row += 2) rows.copy(row, rows.at(3));
  for (int64_t row = 0; row < kRows; row += 2) ASSERT_TRUE(rows.is_spoilt(row)) << row;
  for (int64_t row = 0; row < kRows; ++row) rows.overwrite(row * 37 % kRows);
  // That many spoilt pieces have become one, so that only a write of the whole is sure to mend it.
  const std::vector<float> zeros(4 * kRows);
  device().upload(rows.memory(), 0, zeros.data(), zeros.size() * sizeof(float));
  EXPECT_FALSE(rows.is_spoilt(0, kRows));
}

TEST_P(DeviceTest, ABadIndexReachesOnlyItsOwnThreadsSynchronize) {
  const auto give_bad_index = [&] { Rows(device(), 1).look_up(0, 2); };
  std::thread(give_bad_index).join();
  std::thread([&] { EXPECT_NO_THROW(device().synchronize()); }).join();  // it may have the id of the first
  give_bad_index();
  std::thread([&] { EXPECT_NO_THROW(device().synchronize()); }).join();
  EXPECT_THROW(device().synchronize(), IndexError);
  EXPECT_NO_THROW(device().synchronize());
}

TEST_P(DeviceTest, SpoilingMemoryThatAnotherLibraryCanReadThrowsAtOnce) {
  const Rows own(device(), 1);
  own.look_up(0, 2);
  for (const Sharing sharing : {Sharing::lent, Sharing::borrowed}) {
    const Rows shared(device(), 2);
    device().begin_sharing(shared.memory(), sharing);
    shared.look_up(0, 1);
    EXPECT_THROW(shared.look_up(0, 3), IndexError);
    EXPECT_THROW(shared.copy(1, own.at(0)), IndexError);
    device().end_sharing(shared.memory());
    // Borrowed memory may come back at the same address, holding something else.
    EXPECT_EQ(shared.is_spoilt(0), sharing == Sharing::lent);
  }
}

}  // namespace
}  // namespace plait::gpu::test
