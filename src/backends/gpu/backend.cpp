#include <mutex>
#include <unordered_map>

#include "backends/gpu/algorithms.hpp"
#include "backends/gpu/traffic.hpp"
#include "ir/descriptors/product.hpp"

namespace plait::gpu {
namespace {

Region bytes_at(std::size_t offset, std::size_t bytes) {
  return {static_cast<int64_t>(offset), static_cast<int64_t>(offset + bytes)};
}

EncodedMatrix matrix_of(const ir::BlockRows& rows, const ir::Operand& blocks) {
  const int64_t line = rows.row_bytes();
  return {rows.format,
          {blocks.memory, uint8, blocks.layout->offset + rows.first * line, {line, 1}},
          rows.count,
          rows.columns};
}

/// One lock puts all calls in order, and lets everything beneath it assume a single thread.
class GpuBackend final : public Backend {
 public:
  explicit GpuBackend(std::unique_ptr<Driver> driver)
      : launcher_(std::move(driver)), index_check_(launcher_), spoilage_(index_check_) {}

  std::string name() const override { return launcher_.facts().name; }
  bool supports(DType dtype) const override {
    return dtype == float64 ? launcher_.facts().has_float64 : !traits(dtype).gpu.empty();
  }

  void* allocate(std::size_t bytes) override {
    const std::lock_guard lock(mutex_);
    return launcher_.pool().allocate(bytes);
  }

  void release(void* memory, std::size_t bytes) noexcept override {
    const std::lock_guard lock(mutex_);
    spoilage_.forget(memory);
    launcher_.pool().release(memory, bytes);
  }

  void empty_cache() override {
    const std::lock_guard lock(mutex_);
    launcher_.pool().empty();
  }

  void upload(void* memory, std::size_t byte_offset, const void* host, std::size_t bytes) override {
    const std::lock_guard lock(mutex_);
    spoilage_.make_room();
    launcher_.making_room([&] { launcher_.driver().upload(memory, byte_offset, host, bytes); });
    spoilage_.overwrite(memory, bytes_at(byte_offset, bytes), {});
  }

  void download(void* host, void* memory, std::size_t byte_offset, std::size_t bytes) override {
    const std::lock_guard lock(mutex_);
    spoilage_.verify(memory, bytes_at(byte_offset, bytes));
    launcher_.driver().download(host, memory, byte_offset, bytes);
  }

  void verify(const Access& access, const Shape& shape) override {
    const std::lock_guard lock(mutex_);
    spoilage_.verify(access.memory, Region(access, shape));
  }

  void run(Program& program) override { compute(program, program.reductions.empty() ? map : reduce); }
  void matmul(Product& product) override { compute(product, gpu::matmul); }
  void scan(const Scan& scan) override { compute(scan, gpu::scan); }
  void sort(const Sort& sort) override { compute(sort, gpu::sort); }

  void gather(Selection& selection) override {
    const std::lock_guard lock(mutex_);
    spoilage_.make_room();
    const Writes writes = writes_of_gather(selection, index_check_.open(selection), spoilage_);
    gpu::gather(launcher_, index_check_, selection);
    note(writes);
  }

  void scatter(Selection& selection, Combine combine) override {
    const std::lock_guard lock(mutex_);
    spoilage_.make_room();
    const Writes writes = writes_of_scatter(selection, index_check_.open(selection), spoilage_);
    gpu::scatter(launcher_, index_check_, selection, combine);
    note(writes);
  }

  ir::Kernel kernel_for(const ir::Request& request) override {
    ir::Kernel kernel = request.put_to(offer_quantized_product, offer_mixed_product, offer_decode_blocks);
    kernel.context = this;
    return kernel;
  }

  void synchronize() override {
    const std::lock_guard lock(mutex_);
    launcher_.driver().synchronize();
    spoilage_.report_own();
  }

  void begin_sharing(void* memory, Sharing sharing) override {
    const std::lock_guard lock(mutex_);
    ++shared_.try_emplace(memory, Shared{sharing}).first->second.count;
  }

  void end_sharing(void* memory) noexcept override {
    const std::lock_guard lock(mutex_);
    const auto shared = shared_.find(memory);
    if (--shared->second.count > 0) return;
    if (shared->second.first == Sharing::borrowed) spoilage_.forget(memory);
    shared_.erase(shared);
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

  MemoryMeter& meter() { return launcher_.pool().meter(); }

 private:
  struct Shared {
    Sharing first;
    int64_t count = 0;
  };

  static constexpr ir::Need kFloats = ir::row_major_as(float32);

  static void multiply(const EncodedMatrix& weight, const ir::Operand& x, const ir::Operand& bias, ir::Launch& launch) {
    const EncodedProduct product{weight, x.numel() / weight.columns, x.access(),
                                 bias ? bias.access() : Access{nullptr, float32, 0, {}}, launch.make()};
    static_cast<GpuBackend*>(launch.context)->compute(product, multiply_encoded);
  }

  static ir::Kernel offer_quantized_product(const ir::QuantizedProduct& asked) {
    return make_kernel(asked, {kFloats, ir::kRowMajor, kFloats}, [](const ir::QuantizedProduct& p, ir::Launch& launch) {
      multiply(matrix_of(p.rows, p.blocks), p.a, p.bias, launch);
    });
  }

  static ir::Kernel offer_mixed_product(const ir::BiasedProduct& asked) {
    if (asked.a.dtype == asked.b.dtype) return {};
    return make_kernel(asked, {kFloats, ir::kAsItLies, kFloats}, [](const ir::BiasedProduct& p, ir::Launch& launch) {
      Access rows = p.b.access();
      std::swap(rows.strides[0], rows.strides[1]);
      multiply({{}, rows, p.b.size(1), p.b.size(0)}, p.a, p.bias, launch);
    });
  }

  static ir::Kernel offer_decode_blocks(const ir::DecodeBlocks& asked) {
    return make_kernel(asked, {ir::kRowMajor}, [](const ir::DecodeBlocks& d, ir::Launch& launch) {
      const Decoding decoding{matrix_of(d.rows, d.blocks), launch.make()};
      static_cast<GpuBackend*>(launch.context)->compute(decoding, decode_blocks);
    });
  }

  template <class Work, class Algorithm>
  void compute(Work& work, Algorithm* algorithm) {
    const std::lock_guard lock(mutex_);
    spoilage_.make_room();
    if (spoilage_.is_clear()) return algorithm(launcher_, work);
    const Writes writes = writes_of(work, spoilage_);  // first, since an algorithm may rearrange `work`
    algorithm(launcher_, work);
    note(writes);
  }

  void note(const Writes& writes) {
    for (const auto& [memory, region, doubt] : writes) spoilage_.overwrite(memory, region, doubt);
    // Another library would read these without asking.
    for (const auto& [memory, region, doubt] : writes)
      if (shared_.contains(memory)) spoilage_.verify(memory, region);
  }

  mutable std::mutex mutex_;
  Launcher launcher_;
  IndexCheck index_check_;
  Spoilage spoilage_;
  std::unordered_map<void*, Shared> shared_;
};

}  // namespace

std::unique_ptr<Backend> make_backend(std::unique_ptr<Driver> driver) {
  return std::make_unique<GpuBackend>(std::move(driver));
}

MemoryMeter& meter_of(Backend& backend) { return static_cast<GpuBackend&>(backend).meter(); }

}  // namespace plait::gpu
