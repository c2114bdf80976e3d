#include "define.hpp"

namespace plait::python {
namespace {

void bind_split(Operations& operations) {
  const auto dim = "dim"_a = 0;
  const auto by_size = +[](In x, Dim size, Dim dim) { return split(x, std::int64_t{size}, dim); };
  const auto by_sizes = +[](In x, const Shape& sizes, Dim dim) { return split(x, sizes, dim); };
  const char* doc = "Views along `dim` of one size, of which the last may be shorter, or of the given sizes.";
  operations.function("split", doc, by_size, "tensor"_a, "split_size_or_sections"_a, dim);
  operations.function("split", doc, by_sizes, "tensor"_a, "split_size_or_sections"_a, dim);
  operations.method("split", doc, by_size, "input"_a, "split_size"_a, dim);
  operations.method("split", doc, by_sizes, "input"_a, "split_size"_a, dim);
}

Tensor interleaved(In x, const Operand& repeats, Maybe<Dim> dim, Maybe<Dim> output_size) {
  Tensor y = repeat_interleave(x, repeats, dim);
  if (const std::int64_t size = y.size(dim.value_or(0)); output_size && *output_size != size)
    fail<ShapeError>("repeat_interleave: output_size is {}, but the repeats add up to {}", std::int64_t{*output_size},
                     size);
  return y;
}

void bind_repeat_interleave(Operations& operations) {
  const auto output_size = "output_size"_a = nb::none();
  const char* doc = "Repeats each place along `dim`, or each element, where it stands.";
  const auto dim = "dim"_a = nb::none();
  operations.method("repeat_interleave", doc, &interleaved, "input"_a, "repeats"_a, dim, nb::kw_only(), output_size);
  operations.function("repeat_interleave", doc, &interleaved, "input"_a, "repeats"_a, dim, nb::kw_only(), output_size);
  operations.function(
      "repeat_interleave", "Each `i`, `repeats[i]` times.",
      +[](In repeats, Maybe<Dim> size) {
        return interleaved(arange(repeats.numel(), {repeats.dtype(), repeats.device()}), repeats, {}, size);
      },
      "repeats"_a, nb::kw_only(), output_size);
}

}  // namespace

void bind_shape(Operations& operations) {
  operations.method(
      "reshape_as", "`reshape(other.shape)`.", +[](In x, In other) { return reshape(x, other.shape()); }, "input"_a,
      "other"_a);
  operations.both(
      "squeeze", "A view without those of the given dimensions, or of all, whose size is 1.",
      +[](In x, Maybe<Several> dims) {
        return dims && dims->empty() ? view_as(x, x) : squeeze(x, dims ? dims->dims() : Dims());
      },
      "input"_a, "dim"_a = nb::none());
  bind_split(operations);
  bind_repeat_interleave(operations);
}

}  // namespace plait::python
