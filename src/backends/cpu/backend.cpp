#include <cstring>

#include "backends/cpu/cpu.hpp"
#include "backends/cpu/interpreter/passes.hpp"
#include "backends/cpu/offers.hpp"
#include "backends/cpu/simd/kernels.hpp"
#include "runtime/memory.hpp"

namespace plait::cpu {
namespace {

class CpuBackend final : public Backend {
 public:
  std::string name() const override { return std::string("CPU (") + kernels().target + ")"; }

  void* allocate(std::size_t bytes) override { return allocate_host(bytes); }
  void release(void* memory, std::size_t bytes) noexcept override { release_host(memory, bytes); }
  void empty_cache() override { empty_host_cache(); }

  void upload(void* memory, std::size_t byte_offset, const void* host, std::size_t bytes) override {
    std::memcpy(static_cast<char*>(memory) + byte_offset, host, bytes);
  }
  void download(void* host, void* memory, std::size_t byte_offset, std::size_t bytes) override {
    std::memcpy(host, static_cast<const char*>(memory) + byte_offset, bytes);
  }

  void run(Program& program) override {
    program.reductions.empty() ? run_elementwise(program) : run_reductions(program);
  }

  void matmul(Product& product) override { cpu::matmul(product); }
  void gather(Selection& selection) override { cpu::gather(selection); }
  void scatter(Selection& selection, Combine combine) override { cpu::scatter(selection, combine); }
  void scan(const Scan& scan) override { cpu::scan(scan); }
  void sort(const Sort& sort) override { cpu::sort(sort); }
  ir::Kernel kernel_for(const ir::Request& request) override {
    return request.put_to(
        offer_softmax, offer_softmax_gradient, offer_norm, offer_norm_gradient, offer_biased_product,
        offer_quantized_product, offer_rotation, offer_added_product, offer_attention, offer_attention_gradient,
        offer_convolution, offer_pixel_convolution, offer_transposed_convolution, offer_correlation,
        offer_window_maxima, offer_window_maxima_gradient, offer_window_sums, offer_box_sums, offer_resize,
        offer_count_values, offer_repeat_places, offer_search_sorted, offer_distances, offer_weighted_gaps,
        offer_mask_places, offer_mask_elements, offer_mask_spread, offer_scatter, offer_sort_first, offer_select_rank,
        offer_product_gradient, offer_running_extremes, offer_running_log_sums, offer_draws, offer_log_gamma_slope,
        offer_box_argmax, offer_recurrence, offer_recurrence_gradient, offer_alignment, offer_routed_sums,
        offer_routed_winners, offer_filter, offer_grid_sample, offer_grid_sample_gradient, offer_gamma_share,
        offer_common_divisor, offer_class_terms, offer_extension, offer_plain_pool, offer_margin_losses,
        offer_pair_distances, offer_decode_blocks, offer_interleave, offer_deinterleave);
  }
  void synchronize() override {}
};

union Immortal {
  constexpr Immortal() : backend() {}
  ~Immortal() {}
  CpuBackend backend;
};
constinit Immortal immortal;

}  // namespace

Backend& backend() { return immortal.backend; }

}  // namespace plait::cpu
