#include <gtest/gtest.h>

#include <cstring>

#include <plait/errors.hpp>

#include "backends/gpu/driver.hpp"
#include "backends/gpu/scratch_folder.hpp"

// What the backend asks of a driver, in situations that a real device cannot be put in.
namespace plait::gpu::test {
namespace {

constexpr std::size_t kMegabyte = 1 << 20;

constexpr std::size_t kLargestBuffer = 9 * kMegabyte - 1000;

struct Log {
  std::string identity = "version 1";
  bool accepts_binaries = true;
  std::size_t allocated_bytes = 0;
  int allocations = 0;
  int loads = 0;
  int waits = 0;
  std::vector<std::string> compiled;
};

/// A device with no float64 and no BLAS, which runs nothing. Only 10 of its 100 megabytes are free.
class FakeDriver final : public Driver {
 public:
  explicit FakeDriver(Log& log) : log_(log) {}

  DeviceFacts facts() const override {
    return {"fake", log_.identity, Dialect::opencl, false, 4, 100 * kMegabyte, 1024, kLargestBuffer, kMostThreads};
  }
  void* allocate(std::size_t bytes) override {
    if (log_.allocated_bytes + bytes > 10 * kMegabyte) return nullptr;
    log_.allocated_bytes += bytes;
    return &handles_[log_.allocations++];
  }
  void free(void*, std::size_t bytes) override { log_.allocated_bytes -= bytes; }
  void upload(void*, std::size_t, const void*, std::size_t) override {}
  void download(void* host, void*, std::size_t, std::size_t bytes) override {
    ++log_.waits;
    std::memset(host, 0, bytes);
  }
  void synchronize() override { ++log_.waits; }
  Kernel compile(const char*, const std::string& source, std::string& binary) override {
    log_.compiled.push_back(source);
    binary = "binary";
    return this;
  }
  Kernel load(const char*, const std::string& binary) override {
    EXPECT_EQ(binary, "binary");
    ++log_.loads;
    return log_.accepts_binaries ? this : nullptr;
  }
  void launch(Kernel, int64_t, int, std::span<void*> buffers, std::span<std::byte> scalars) override {
    EXPECT_LE(buffers.size_bytes() + scalars.size(), 1024);
  }
  bool has_gemm(DType, bool) const override { return false; }
  bool gemm(const Gemm&) override { return false; }

 private:
  Log& log_;
  char handles_[100] = {};
};

class DriverUse : public testing::Test {
 protected:
  DriverUse() { setenv("PLAIT_CACHE_DIR", folder_.path().c_str(), 1); }

  std::unique_ptr<Backend> open() { return make_backend(std::make_unique<FakeDriver>(log_)); }

  static void run_chain(Backend& backend, DType dtype, int constants = 1) {
    Program program;
    program.shape = {100};
    auto x = program.load({nullptr, dtype, 0, {1}});
    for (int i = 0; i < constants; ++i) x = program.apply(Op::mul, dtype, x, program.constant(compute_type(dtype), i));
    program.outputs.push_back({{nullptr, dtype, 0, {1}}, x});
    backend.run(program);
  }

  Log log_;

 private:
  ScratchFolder folder_;
};

TEST_F(DriverUse, ReleasedMemoryServesANearbySize) {
  const auto backend = open();
  void* memory = backend->allocate(kMegabyte - 100);
  backend->release(memory, kMegabyte - 100);
  EXPECT_EQ(backend->allocate(kMegabyte), memory);
  EXPECT_NE(backend->allocate(kMegabyte), memory);
}

TEST_F(DriverUse, IdleMemoryIsGivenUpBeforeAnAllocationFails) {
  const auto backend = open();
  const std::size_t at_rest = log_.allocated_bytes;
  backend->release(backend->allocate(6 * kMegabyte), 6 * kMegabyte);
  void* memory = backend->allocate(8 * kMegabyte);
  EXPECT_THROW(backend->allocate(3 * kMegabyte), StorageError);
  backend->release(memory, 8 * kMegabyte);
  backend->release(backend->allocate(3 * kMegabyte), 3 * kMegabyte);
  backend->empty_cache();
  EXPECT_EQ(log_.allocated_bytes, at_rest);
}

TEST_F(DriverUse, RoundingUpNeverPassesTheLargestBuffer) {
  const auto backend = open();
  const std::size_t at_rest = log_.allocated_bytes;
  backend->allocate(kLargestBuffer - 1);
  EXPECT_EQ(log_.allocated_bytes - at_rest, kLargestBuffer);
}

TEST_F(DriverUse, ALoopOfSelectionsSeldomWaitsAndASoundReadOnlyOnce) {
  const auto backend = open();
  void* sound = backend->allocate(400);
  const Access table{backend->allocate(400), float32, 0, {0}};
  const Access values{backend->allocate(400), float32, 0, {1}};
  for (int step = 0; step < 2500; ++step) {
    Selection selection{"test", {100}, table, values, {{{sound, int64, 0, {0}}, 100, 1}}, false};
    backend->gather(selection);
    backend->scatter(selection, Combine::add);
  }
  EXPECT_EQ(log_.waits, 4);
  float host[100];
  backend->download(host, sound, 0, sizeof host);
  EXPECT_EQ(log_.waits, 5);
}

TEST_F(DriverUse, AKernelIsCompiledOnceForEachDriverVersion) {
  const auto backend = open();
  run_chain(*backend, float32);
  run_chain(*backend, float32);
  EXPECT_EQ(backend->kernels_built(), 1);
  run_chain(*open(), float32);
  EXPECT_EQ(log_.compiled.size(), 1);
  EXPECT_EQ(log_.loads, 1);
  log_.identity = "version 2";
  run_chain(*open(), float32);
  EXPECT_EQ(log_.compiled.size(), 2);
}

TEST_F(DriverUse, ARejectedBinaryIsCompiledAgain) {
  run_chain(*open(), float32);
  log_.accepts_binaries = false;
  run_chain(*open(), float32);
  EXPECT_EQ(log_.compiled.size(), 2);
}

TEST_F(DriverUse, ArgumentsStayWithinTheDevicesLimit) {
  const auto backend = open();
  for (int constants = 100; constants < 125; ++constants) run_chain(*backend, int64, constants);
}

TEST_F(DriverUse, ADeviceWithoutFloat64NeverHearsOfIt) {
  const auto backend = open();
  EXPECT_FALSE(backend->supports(float64));
  EXPECT_THROW(run_chain(*backend, float64), TypeError);
  for (const DType dtype : {float16, bfloat16, float32, int64, uint64}) {
    Program program;
    program.shape = {100};
    program.reduced = 1;
    const Access data{nullptr, dtype, 0, {1}};
    const auto x = program.load(data);
    for (int op = static_cast<int>(Op::neg); op < static_cast<int>(Op::eq); ++op)
      if (kOps[op].domain != (is_floating_point(dtype) ? Domain::integer : Domain::floating))
        program.apply(static_cast<Op>(op), dtype, x, x);
    program.reductions = {{Reduce::min, x, int64, nullptr}, {Reduce::argmax, x, int64, nullptr}};
    backend->run(program);
    const Access table{nullptr, dtype, 0, {0}};
    Selection selection{"test", {100}, table, data, {{{nullptr, int64, 0, {1}}, 5, 1}}, false};
    backend->gather(selection);
    backend->scatter(selection, Combine::add);
    backend->scan({Reduce::sum, 1, 100, 1, data, nullptr});
    backend->sort({1, 100, false, data, nullptr, nullptr});
    Product product{{}, 2, 2, 2, {nullptr, dtype, 0, {2, 1}}, {nullptr, dtype, 0, {2, 1}}, nullptr};
    backend->matmul(product);
  }
  for (const std::string& source : log_.compiled) EXPECT_EQ(source.find("double"), std::string::npos) << source;
}

}  // namespace
}  // namespace plait::gpu::test
