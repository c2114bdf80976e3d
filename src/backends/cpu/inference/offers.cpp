#include "backends/cpu/offers.hpp"

#include <array>
#include <optional>

#include "backends/cpu/convolution/convolution.hpp"
#include "backends/cpu/inference/stage.hpp"
#include "backends/cpu/interpreter/passes.hpp"

namespace plait::cpu {
namespace inference {
namespace {

// A dense convolution may feed a depthwise one, and that a pointwise one.
constexpr std::uint8_t kDense = 1, kDepthwise = 2;

/// Whether each filter is one run of memory, with its channels first or last.
bool has_dense_filters(const ir::Operand& weight) {
  const Shape &shape = weight.shape(), &strides = weight.layout->strides;
  return Layout({shape[1], shape[2], shape[3]}, {strides[1], strides[2], strides[3]}, 0).is_contiguous() ||
         Layout({shape[2], shape[3], shape[1]}, {strides[2], strides[3], strides[1]}, 0).is_contiguous();
}

/// Pointwise and depthwise convolutions round alike on planes. So where both their input and their result are planes,
/// as in training, they are spared two transpositions.
bool convolve_planes(const ir::PixelConvolution& p, ir::Epilogue& epilogue) {
  Program& program = epilogue.program;
  const Access& goal = program.outputs[0].target;
  if ((p.window.taps() > 1 && !is_depthwise(p)) || !p.x.layout->is_contiguous() || !p.weight.layout->is_contiguous() ||
      goal.dtype != float32 || goal.strides != dense_strides(program.shape))
    return false;
  conv::convolve({p.window, p.x.size(0), p.groups, p.weight.size(1), p.weight.size(0) / p.groups}, p.x.data<float>(),
                 p.weight.data<float>(), p.bias.data<float>(), static_cast<float*>(goal.memory));
  program.inputs[epilogue.result] = goal;
  run_elementwise(program);
  return true;
}

void convolve(const ir::PixelConvolution& p, ir::Launch& launch) {
  float* const y = launch.make<float>();
  if (y == nullptr && launch.feeder == nullptr && convolve_planes(p, *launch.epilogue)) return;
  std::array<std::optional<Stage>, ir::kMostFeeders + 1> room;
  InlineVector<Stage*, ir::kMostFeeders + 1> stages{&room[0].emplace(p, launch.epilogue)};
  for (const ir::Feeder* feeder = launch.feeder; feeder != nullptr; feeder = feeder->feeder) {
    ir::Epilogue epilogue = feeder->epilogue;
    stages.insert_at(0, &room[stages.size()].emplace(*feeder->request.as<ir::PixelConvolution>(), &epilogue));
  }
  run_in_bands(stages, y);
}

/// Layers run together if what lies between them would not stay in L2, and their weights do.
void offer_to_feed(const ir::PixelConvolution& p, double results, ir::Kernel& kernel) {
  constexpr double kLeastResults = 256 << 10;
  constexpr int64_t kMostWeights = 64 << 10;
  if (p.weight.numel() > kMostWeights || suits_winograd(p)) return;
  if (results >= kLeastResults) kernel.feeds_as = is_depthwise(p) ? kDepthwise : kDense;
  if (!stores_padding(p)) kernel.fed_by = is_depthwise(p) ? kDense : p.window.taps() == 1 ? kDepthwise : 0;
}

bool suits_pixels(const ir::PixelConvolution& p, double results) {
  // Beyond this many times the input and the result, stored padding would be most of the work.
  constexpr double kMostPadded = 4;
  // A weight is packed whole, even for one call. The kernels for planes take larger ones a piece at a time.
  constexpr int64_t kMostWeights = 4 << 20;
  const auto& [rows, columns] = p.window;
  const double padded = static_cast<double>(rows.span()) * static_cast<double>(columns.span());
  const bool is_small = std::max(p.x.numel(), p.weight.numel()) < kSmallElements && results < kSmallElements;
  return p.x.dtype == float32 && !is_small && p.weight.numel() <= kMostWeights && rows.padding >= 0 &&
         columns.padding >= 0 && p.weight.size(0) / (is_depthwise(p) ? 1 : p.groups) >= kMostLanes &&
         kernels() != nullptr &&
         !(stores_padding(p) && padded > kMostPadded * static_cast<double>(p.window.inputs() + p.window.outputs()));
}

}  // namespace
}  // namespace inference

ir::Kernel offer_pixel_convolution(const ir::PixelConvolution& asked) {
  const double results = static_cast<double>(asked.x.size(0) * asked.weight.size(0)) * asked.window.outputs();
  if (!inference::suits_pixels(asked, results)) return {};
  const ir::Needs needs{kAsItLies, inference::has_dense_filters(asked.weight) ? kAsItLies : kRowMajor, kRowMajor};
  ir::Kernel kernel = make_kernel(
      asked, needs, [](const ir::PixelConvolution& p, ir::Launch& launch) { inference::convolve(p, launch); });
  kernel.takes_epilogue = true;
  inference::offer_to_feed(asked, results, kernel);
  return kernel;
}

}  // namespace plait::cpu
