// The operations that are not elementwise. Each runs at the call.

#include "fusion/announce.hpp"
#include "fusion/dense.hpp"
#include "fusion/pass.hpp"
#include "fusion/pinned.hpp"
#include "fusion/selection.hpp"

namespace plait::fusion {
namespace {

Access start_of(const Array& x) { return {x.buffer->memory(), x.dtype(), x.layout.offset, {}}; }

Access matrices(const Array& x, const Shape& batch) {
  evaluate(*x.buffer);
  if (batch.empty()) return {x.buffer->memory(), x.dtype(), x.layout.offset, x.layout.strides};
  Shape shape = batch;
  shape.push_back(x.shape()[x.rank() - 2]);
  shape.push_back(x.shape().back());
  return x.access(shape);
}

/// Both are filled and contiguous, and `result` starts its storage.
void run_scan(Reduce kind, const Array& x, std::size_t dim, const Array& result) {
  const int64_t length = x.rank() == 0 ? 1 : x.shape()[dim];
  const int64_t inner = x.rank() == 0 ? 1 : dense_strides(x.shape())[dim];
  submit(x.device(), x.numel(), &Backend::scan,
         Scan{kind, x.numel() / (length * inner), length, inner, start_of(x), result.buffer->memory()});
}

}  // namespace

Array matmul(const Array& a, const Array& b, const Shape& batch) {
  const int64_t m = a.shape()[a.rank() - 2];
  const int64_t k = a.shape().back();
  const int64_t n = b.shape().back();
  Shape shape = batch;
  shape.push_back(m);
  shape.push_back(n);
  check_shape("matmul", shape);
  if (k == 0 || numel(shape) == 0) return full(shape, 0, a.dtype(), a.device());
  Product product{batch, m, n, k, matrices(a, batch), matrices(b, batch), nullptr};
  Array result = empty_array(shape, a.dtype(), a.device());
  product.out = result.buffer->memory();
  const double elements = static_cast<double>(result.numel()) * k / kMultiplicationsPerElement;
  submit(a.device(), elements, &Backend::matmul, product);
  return result;
}

Array scan(Reduce kind, const Array& x, std::size_t dim) {
  Array result = empty_array(x.shape(), x.dtype(), x.device());
  if (x.numel() == 0) return result;
  // What has to be stored or put in order first goes into the result, and is scanned there.
  const bool is_ready = x.layout.is_contiguous() && !x.buffer->is_pending();
  if (!is_ready) write(result, x);
  run_scan(kind, is_ready ? x : result, dim, result);
  return result;
}

void scan_in_place(Reduce kind, const Array& x, std::size_t dim) {
  begin_write(*x.buffer);
  run_scan(kind, x, dim, x);
  ++x.buffer->version;
}

std::pair<Array, Array> sort(const Array& x, bool descending) {
  Array values = empty_array(x.shape(), x.dtype(), x.device());
  Array indices = empty_array(x.shape(), int64, x.device());
  if (x.numel() > 0) {
    const Array dense = filled_contiguous(x);
    const int64_t length = x.rank() == 0 ? 1 : x.shape().back();
    submit(x.device(), x.numel(), &Backend::sort,
           Sort{x.numel() / length, length, descending, start_of(dense), values.buffer->memory(),
                indices.buffer->memory()});
  }
  return {std::move(values), std::move(indices)};
}

void check_indices(const Array& table, const Picks& picks) {
  const Array* indices = picks.indices.begin();
  for (std::size_t d = 0; d < table.rank(); ++d) {
    if (picks.follows[d] != Picks::kIndexed) continue;
    const Array stand_in{Buffer::allocate(uint8, 1, table.device()), Layout({table.shape()[d]}, {0}, 0)};
    if (indices->numel() > 0) {
      const Array found =
          gather(stand_in, {picks.operation, indices->shape(), {Picks::kIndexed}, {*indices}, picks.wraps});
      backend_of(table.device()).verify(found.access(found.shape()), found.shape());  // no result will carry it
    }
    ++indices;
  }
}

Array gather(const Array& table, const Picks& picks) {
  check_shape(picks.operation, picks.shape);
  Array result = empty_array(picks.shape, table.dtype(), table.device());
  if (result.numel() == 0) {
    check_indices(table, picks);
    return result;
  }
  evaluate(*table.buffer);
  submit(table.device(), result.numel(), &Backend::gather, describe(table, picks, result));
  return result;
}

Array from_host(const void* elements, const Shape& shape, DType dtype, Device device) {
  Array result = empty_array(shape, dtype, device);
  if (result.numel() == 0) return result;
  making_room(device, [&] {
    backend_for(device, result.numel()).upload(result.buffer->memory(), 0, elements, result.buffer->bytes());
  });
  return result;
}

void to_host(const Array& x, void* elements) {
  if (x.numel() == 0) return;
  const Array dense = filled_contiguous(x);
  const std::size_t size = element_size(x.dtype());
  if (!x.device().is_cpu()) ++statistics().downloads;
  backend_for(x.device(), x.numel())
      .download(elements, dense.buffer->memory(), dense.layout.offset * size, x.numel() * size);
}

Array to_device(const Array& x, Device device) {
  if (x.device().is_cpu()) {
    const Array dense = filled_contiguous(x);
    return from_host(dense.address(), x.shape(), x.dtype(), device);
  }
  Array host = empty_array(x.shape(), x.dtype(), Device());
  to_host(x, host.address());
  if (device == Device()) return host;
  return to_device(host, device);
}

}  // namespace plait::fusion
