// Reductions, which run at the call and take in the chain that is pending under their input.

#include <algorithm>
#include <utility>

#include "array/result_order.hpp"
#include "backends/cpu/small.hpp"
#include "fusion/emit.hpp"
#include "fusion/observation.hpp"
#include "fusion/pass.hpp"
#include "fusion/pinned.hpp"
#include "ir/permute.hpp"

namespace plait::fusion {
namespace {

/// Where the results of `program` lie, with its dimensions kept, if it visits those in `order`.
Layout results_in_order(const Program& program, const Dims& order) {
  Layout results(program.shape, program.shape, 0);
  int64_t stride = 1;
  for (std::size_t i = order.size(); i-- > 0; stride *= results.shape[order[i]]) {
    results.strides[order[i]] = stride;
    if (contains(program.reduced, order[i])) results.shape[order[i]] = 1;
  }
  return results;
}

/// As `empty`, but the room for it is never made by storing `x`, which would undo its fusion.
Array empty_result(const Array& x, const Shape& shape, DType dtype) {
  if (x.device().is_cpu() && numel(shape) < kSmallElements) return empty_array(shape, dtype, x.device());
  Array result{Buffer::unfilled(dtype, numel(shape), x.device()), shape};
  give_memory(*result.buffer, x.buffer.get());
  return result;
}

}  // namespace

Array reduce(Reduce kind, const Array& x, DimSet dims, const Shape& shape, DType accumulator, DType dtype) {
  if (awaits_observation()) [[unlikely]] {
    static constexpr const char* kNames[] = {"sum", "prod", "amin", "amax", "argmin", "argmax"};
    return observed(kNames[static_cast<int>(kind)], {&x},
                    [=, &x, &shape] { return reduce(kind, x, dims, shape, accumulator, dtype); });
  }
  Array result = empty_result(x, shape, dtype);
  const int64_t count = x.numel();
  if (x.device().is_cpu() && count < kSmallElements && x.layout.is_contiguous() && !x.buffer->is_pending()) {
    int64_t length = 1;
    for (std::size_t d = x.rank(); d-- > 0 && (contains(dims, d) || x.shape()[d] == 1);) length *= x.shape()[d];
    const int64_t rows = numel(shape);
    if (rows * length == count &&
        cpu::reduce_dense({kind, x.dtype(), accumulator, dtype, rows, length}, x.address(), result.address()))
      return result;
  }

  Pass pass(x, x.shape(), Pass::Purpose::read);
  pass.program.reduced = dims;
  pass.program.reductions.push_back(
      {kind, emit_cast(pass.program, pass.value, accumulator), dtype, result.buffer->memory()});
  // A GPU backend orders the dimensions itself. A pending array has the strides that it would have had without
  // deferral, so the order of a sum does not depend on that.
  const bool follows_memory = x.device().is_cpu() && count >= kSmallElements;
  const Dims order = follows_memory ? memory_order(x.layout, is_arg(kind) ? dims : 0) : Dims();
  if (std::is_sorted(order.begin(), order.end())) {
    pass.run();
    return result;
  }
  const Layout results = results_in_order(pass.program, order);
  permute_dimensions(pass.program, order);
  pass.run();
  Array in_order = contiguous({result.buffer, results});
  evaluate(*in_order.buffer);
  return {std::move(in_order.buffer), shape};
}

}  // namespace plait::fusion
