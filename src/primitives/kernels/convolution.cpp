#include "primitives/kernels/convolution.hpp"

#include "ir/descriptors/convolution.hpp"
#include "primitives/kernels/call.hpp"

namespace plait::kernels {
namespace {

Work filtering_work(const Array& images, const Shape& weight, const Window& window) {
  return {static_cast<double>(images.shape()[0]) * window.outputs() * numel(weight) / kMultiplicationsPerElement};
}

}  // namespace

std::optional<Array> convolve(const Array& x, const Array& weight, const Array* bias, const Window& window,
                              int64_t groups) {
  const Shape y{x.shape()[0], weight.shape()[0], window.rows.output, window.columns.output};
  return ask(ir::Convolution{window, groups}, {&x, &weight, bias})
      .result({y, x.dtype()}, filtering_work(x, weight.shape(), window));
}

std::optional<Array> convolve_transposed(const Array& y, const Array& weight, const Array* bias, const Window& window,
                                         int64_t groups) {
  const Shape x{y.shape()[0], weight.shape()[1] * groups, window.rows.input, window.columns.input};
  return ask(ir::TransposedConvolution{window, groups}, {&y, &weight, bias})
      .result({x, y.dtype()}, filtering_work(y, weight.shape(), window));
}

std::optional<Array> correlate(const Array& x, const Array& y, const Window& window, int64_t groups) {
  const Shape weight{y.shape()[1], x.shape()[1] / groups, window.rows.kernel, window.columns.kernel};
  return ask(ir::Correlation{window, groups}, {&x, &y}).result({weight, x.dtype()}, filtering_work(x, weight, window));
}

}  // namespace plait::kernels
