#include "primitives/kernels/softmax.hpp"

#include "ir/descriptors/softmax.hpp"
#include "primitives/kernels/call.hpp"

namespace plait::kernels {
namespace {

bool is_last(const Array& x, int64_t dim) { return x.rank() > 0 && (dim == -1 || dim + 1 == std::ssize(x.shape())); }

}  // namespace

std::optional<Array> softmax(const Array& x, int64_t dim, bool is_log, bool allows_empty_rows) {
  if (!is_last(x, dim)) return {};
  return ask(ir::Softmax{is_log, allows_empty_rows}, {&x}).result({x.shape(), x.dtype()});
}

std::optional<Array> softmax_gradient(const Array& y, const Array& gradient, int64_t dim, bool is_log) {
  if (!is_last(y, dim)) return {};
  return ask(ir::SoftmaxGradient{is_log}, {&y, &gradient}).result({y.shape(), y.dtype()});
}

}  // namespace plait::kernels
