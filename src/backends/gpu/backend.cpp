#include <mutex>

#include "backends/gpu/algorithms.hpp"

namespace plait::gpu {
namespace {

/// One lock puts all calls in order, and lets everything beneath it assume a single thread.
class GpuBackend final : public Backend {
 public:
  explicit GpuBackend(std::unique_ptr<Driver> driver) : launcher_(std::move(driver)), index_check_(launcher_) {}

  std::string name() const override { return launcher_.facts().name; }
  bool supports(DType dtype) const override { return dtype != float64 || launcher_.facts().has_float64; }

  void* allocate(std::size_t bytes) override {
    const std::lock_guard lock(mutex_);
    return launcher_.pool().allocate(bytes);
  }

  void release(void* memory, std::size_t bytes) noexcept override {
    const std::lock_guard lock(mutex_);
    launcher_.pool().release(memory, bytes);
  }

  void empty_cache() override {
    const std::lock_guard lock(mutex_);
    launcher_.pool().empty();
  }

  void upload(void* memory, std::size_t byte_offset, const void* host, std::size_t bytes) override {
    const std::lock_guard lock(mutex_);
    launcher_.making_room([&] { launcher_.driver().upload(memory, byte_offset, host, bytes); });
  }

  void download(void* host, void* memory, std::size_t byte_offset, std::size_t bytes) override {
    const std::lock_guard lock(mutex_);
    launcher_.driver().download(host, memory, byte_offset, bytes);
    index_check_.report();
  }

  void run(Program& program) override {
    const std::lock_guard lock(mutex_);
    program.reductions.empty() ? map(launcher_, program) : reduce(launcher_, program);
  }

  void matmul(Product& product) override {
    const std::lock_guard lock(mutex_);
    gpu::matmul(launcher_, product);
  }

  void gather(Selection& selection) override {
    const std::lock_guard lock(mutex_);
    gpu::gather(launcher_, index_check_, selection);
  }

  void scatter(Selection& selection, Combine combine) override {
    const std::lock_guard lock(mutex_);
    gpu::scatter(launcher_, index_check_, selection, combine);
  }

  void scan(const Scan& scan) override {
    const std::lock_guard lock(mutex_);
    gpu::scan(launcher_, scan);
  }

  void sort(const Sort& sort) override {
    const std::lock_guard lock(mutex_);
    gpu::sort(launcher_, sort);
  }

  void synchronize() override {
    const std::lock_guard lock(mutex_);
    launcher_.driver().synchronize();
    index_check_.report();
  }

  void order_before(void* stream) override {
    const std::lock_guard lock(mutex_);
    launcher_.driver().order_before(stream);
  }

  void wait_for_all_streams() noexcept override { launcher_.driver().wait_for_all_streams(); }

  int64_t kernels_built() const override {
    const std::lock_guard lock(mutex_);
    return launcher_.kernels_built();
  }

 private:
  mutable std::mutex mutex_;
  Launcher launcher_;
  IndexCheck index_check_;
};

}  // namespace

std::unique_ptr<Backend> make_backend(std::unique_ptr<Driver> driver) {
  return std::make_unique<GpuBackend>(std::move(driver));
}

}  // namespace plait::gpu
