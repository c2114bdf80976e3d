#include "primitives/kernels/scan.hpp"

#include "fusion/fusion.hpp"
#include "fusion/pass.hpp"
#include "fusion/pinned.hpp"
#include "ir/descriptors/scan.hpp"
#include "primitives/kernels/call.hpp"

namespace plait::kernels {

std::optional<Array> product_gradient(const Array& factors, const Array& gradient, bool is_running) {
  return ask(ir::ProductGradient{is_running}, {&factors, &gradient}).result({factors.shape(), factors.dtype()});
}

namespace {

/// Both are filled and contiguous, and `result` starts its storage.
void run_scan(Reduce kind, const Array& x, std::size_t dim, const Array& result) {
  const int64_t length = x.rank() == 0 ? 1 : x.shape()[dim];
  const int64_t inner = x.rank() == 0 ? 1 : dense_strides(x.shape())[dim];
  fusion::submit(x.device(), x.numel(), &Backend::scan,
                 Scan{kind, x.numel() / (length * inner), length, inner, x.start(), result.buffer->memory()});
}

}  // namespace

Array scan(Reduce kind, const Array& x, std::size_t dim) {
  Array result = empty_array(x.shape(), x.dtype(), x.device());
  if (x.numel() == 0) return result;
  // What has to be stored or put in order first goes into the result, and is scanned there.
  const bool is_ready = x.layout.is_contiguous() && !x.buffer->is_pending();
  if (!is_ready) fusion::write(result, x);
  run_scan(kind, is_ready ? x : result, dim, result);
  return result;
}

void scan_in_place(Reduce kind, const Array& x, std::size_t dim) {
  fusion::begin_write(*x.buffer);
  run_scan(kind, x, dim, x);
  ++x.buffer->version;
}

}  // namespace plait::kernels
