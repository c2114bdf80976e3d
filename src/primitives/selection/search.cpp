// Binary search. Without a kernel, each halving is one gather and one fused pass for all values at once.

#include "primitives/selection/search.hpp"

#include <cmath>

#include "ir/descriptors/search.hpp"
#include "primitives/kernels/call.hpp"
#include "primitives/selection/pick.hpp"

namespace plait {
namespace {

/// Whether `element` lies before the place of `value`, with NaN as the largest.
Tensor lies_before(In element, const Operand& value, bool right) {
  if (!is_floating_point(result_type({element, value}))) return right ? le(element, value) : lt(element, value);
  return right ? le(element, value) | ne(value, value) : ~ge(element, value) & ~isnan(element);
}

/// The places of `values` in the rows of `sequence`; `shape` has the same rank.
Tensor bisect(const char* name, In sequence, const Operand& values, const Shape& shape, bool right) {
  const int64_t length = sequence.size(-1);
  // The answer is one of the `count` places from `first` on.
  Tensor first = sequence.new_zeros(shape, {int64});
  for (int64_t count = length + 1; count > 1; count -= count / 2) {
    const int64_t half = count / 2;
    const Tensor ahead = sequence.narrow(-1, half - 1, length - half + 1);
    const Tensor middle = take(ahead, along(name, shape, shape.size() - 1, first));
    first.add_(lies_before(middle, values, right).to(int64) * half);
  }
  return first;
}

struct PlacesInSorted {
  const char* name;
  bool right;

  /// The one dtype in which both can be compared, if there is one.
  std::optional<DType> common_type(In sequence, const Operand& values) const {
    const DType dtype = result_type({sequence, values});
    if (values.tensor() != nullptr) return is_half(dtype) ? dtype : operand_type(name, dtype, {sequence, values});
    if (is_floating_point(dtype)) return dtype;
    const double number = values.number().to<double>();
    if (round_to(dtype, values.number()).to<double>() != number || std::abs(number) >= 0x1p63) return {};
    return dtype;
  }

  std::optional<Tensor> kernel(In sequence, const Operand& values) const {
    const std::optional<DType> dtype = common_type(sequence, values);
    if (!dtype) return {};
    const Tensor wanted = to_tensor(values, *dtype, sequence.device());
    return wrap_found(kernels::ask(ir::SearchSorted{*dtype, right}, {&array_of(sequence), &array_of(wanted)})
                          .result({wanted.shape(), int64}));
  }

  Tensor twin(In sequence, const Operand& values) const {
    const Shape shape = values.tensor() != nullptr ? values.tensor()->shape() : Shape();
    if (sequence.ndim() == 1 && shape.size() > 1) return twin(sequence, values.tensor()->flatten()).view(shape);
    // A number or a 0-d tensor stays one, so that it is promoted as one.
    return bisect(name, sequence, values, shape.empty() ? Shape{1} : shape, right).view(shape);
  }

  Tensor batched(const Batcher& batch, In sequence, const Operand& values) const {
    // The dtype is settled first, since a batch of 0-d values would be promoted as a vector.
    const std::optional<DType> dtype = common_type(sequence, values);
    if (!dtype) return batch.leading(twin(sequence, values));
    const Tensor rows = sequence.to(*dtype), each = to_tensor(values, *dtype, rows.device()).to(rows);
    const Tensor all = batch.leading(each);
    if (rows.ndim() > 1) return compute(*this, batch.leading(rows), Operand(all));
    if (!batch.has(rows)) return compute(*this, rows, Operand(all));
    return compute(*this, batch.leading(rows), Operand(all.reshape({batch.size(), each.numel()}))).view(all.shape());
  }
};

}  // namespace

Tensor places_in_sorted(const char* name, In sequence, const Operand& values, bool right) {
  return compute(PlacesInSorted{name, right}, sequence, values);
}

}  // namespace plait
