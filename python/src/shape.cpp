#include <plait/ops/arrangement.hpp>
#include <plait/ops/metadata.hpp>
#include <plait/ops/structured.hpp>

#include "conversions.hpp"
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
  // PyTorch's forms of these that skip a check of autograd's.
  operations.both("unsafe_split", "Another name for `split`.", by_size, "input"_a, "split_size"_a, dim);
  operations.both("unsafe_split_with_sizes", "Another name for `split`.", by_sizes, "input"_a, "split_sizes"_a, dim);
  operations.both(
      "unsafe_chunk", "Another name for `chunk`.", +[](In x, Dim chunks, Dim dim) { return chunk(x, chunks, dim); },
      "input"_a, "chunks"_a, dim);
}

template <Tensor (*lengthen)(In)>
void bind_atleast(Operations& operations, const char* name) {
  const char* doc = "Each tensor, or a view of it with dimensions of size 1 added to reach that rank.";
  operations.function(name, doc, lengthen, "tensors"_a);
  operations.function(
      name, doc,
      +[](const nb::args& given) {
        std::vector<Tensor> tensors = tensors_among("atleast", given);
        for (Tensor& x : tensors) x = lengthen(x);
        return tensors;
      },
      "tensors"_a);
}

nb::object common_shape(const nb::args& given) {
  std::vector<Shape> shapes;
  for (const nb::handle item : given) {
    const std::optional<Several> shape = read<Several>(item, {.is_lenient = true});
    if (!shape) fail<TypeError>("broadcast_shapes: expected integers or sequences of them, not {}", brief(item));
    shapes.push_back(*shape);
  }
  return to_size(broadcast_shapes(shapes));
}

void bind_of_any_number(Operations& operations) {
  bind_atleast<atleast_1d>(operations, "atleast_1d");
  bind_atleast<atleast_2d>(operations, "atleast_2d");
  bind_atleast<atleast_3d>(operations, "atleast_3d");
  operations.function("broadcast_shapes", "The shape to which all of `shapes` broadcast.", &common_shape, "shapes"_a);
  operations.function(
      "broadcast_tensors", "Views of the tensors, expanded to one shape.",
      +[](const nb::args& given) { return broadcast_tensors(tensors_among("broadcast_tensors", given)); }, "tensors"_a);
  operations.function(
      "block_diag", "A matrix with the given ones along its diagonal. A vector is one row.",
      +[](const nb::args& given) {
        const std::vector<Tensor> blocks = tensors_among("block_diag", given);
        return without_python([&] { return block_diag(blocks); });
      },
      "tensors"_a);
  operations.function(
      "cartesian_prod", "A row for each way to take one element of each vector.",
      +[](const nb::args& given) {
        const std::vector<Tensor> vectors = tensors_among("cartesian_prod", given);
        return without_python([&] { return cartesian_prod(vectors); });
      },
      "tensors"_a);
}

Tensor with_output_size(Tensor y, Maybe<Dim> dim, Maybe<Dim> output_size) {
  if (const std::int64_t size = y.size(dim.value_or(0)); output_size && *output_size != size)
    fail<ShapeError>("repeat_interleave: output_size is {}, but the repeats add up to {}", std::int64_t{*output_size},
                     size);
  return y;
}

Tensor interleaved(In x, const Operand& repeats, Maybe<Dim> dim, Maybe<Dim> output_size) {
  return with_output_size(repeat_interleave(x, repeats, dim), dim, output_size);
}

void bind_repeat_interleave(Operations& operations) {
  const auto output_size = "output_size"_a = nb::none();
  const char* doc = "Repeats each place along `dim`, or each element, where it stands.";
  const auto dim = "dim"_a = nb::none();
  operations.method("repeat_interleave", doc, &interleaved, "input"_a, "repeats"_a, dim, nb::kw_only(), output_size);
  operations.function("repeat_interleave", doc, &interleaved, "input"_a, "repeats"_a, dim, nb::kw_only(), output_size);
  operations.function(
      "repeat_interleave", "Each `i`, `repeats[i]` times.",
      +[](In repeats, Maybe<Dim> size) { return with_output_size(repeat_interleave(repeats), {}, size); }, "repeats"_a,
      nb::kw_only(), output_size);
}

}  // namespace

void bind_shape(Operations& operations) {
  operations.both(
      "squeeze", "A view without those of the given dimensions, or of all, whose size is 1.",
      +[](In x, Maybe<Several> dims) {
        return dims && dims->empty() ? view_as(x, x) : squeeze(x, dims ? dims->dims() : Dims());
      },
      "input"_a, "dim"_a = nb::none());
  operations.method(
      "squeeze_", "`squeeze`, in place.",
      +[](In x, Maybe<Several> dims) -> In {
        return dims && dims->empty() ? x : squeeze_(x, dims ? dims->dims() : Dims());
      },
      "input"_a, "dim"_a = nb::none());
  operations.function(
      "vander", "For each element of the vector `x`, a row of its first `N` powers, which fall unless `increasing`.",
      +[](In x, Maybe<Dim> columns, bool increasing) { return vander(x, columns, increasing); }, "x"_a,
      "N"_a = nb::none(), "increasing"_a = false);
  operations.function(
      "unravel_index", "For each dimension of `shape`, the coordinates of the row-major places `indices`.",
      +[](In indices, const Several& shape) { return unravel_index(indices, shape); }, "indices"_a, "shape"_a);
  bind_split(operations);
  bind_of_any_number(operations);
  bind_repeat_interleave(operations);
}

}  // namespace plait::python
