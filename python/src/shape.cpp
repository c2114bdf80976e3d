#include "core/fail.hpp"
#include "define.hpp"

namespace plait::python {
namespace {

void bind_views(Operations& operations) {
  operations.method(
      "view", "A view with the same elements in another shape, in which one size may be -1.",
      +[](In x, const Several& size) { return view(x, size); }, "input"_a, "size"_a);
  operations.both(
      "reshape", "As `view`, but copies when it must.", +[](In x, const Several& shape) { return reshape(x, shape); },
      "input"_a, "shape"_a);
  operations.method("view_as", "`view(other.shape)`.", &view_as, "input"_a, "other"_a);
  operations.method(
      "reshape_as", "`reshape(other.shape)`.", +[](In x, In other) { return reshape(x, other.shape()); }, "input"_a,
      "other"_a);
  operations.both("flatten", "Reshapes the dimensions from `start_dim` to `end_dim`, both included, into one.",
                  &flatten, "input"_a, "start_dim"_a = 0, "end_dim"_a = -1);
  operations.both("unflatten", "A view with `dim` split into `sizes`, of which one may be -1.", &unflatten, "input"_a,
                  "dim"_a, "sizes"_a);
  const char* doc = "A view without those of the given dimensions, or of all, whose size is 1.";
  operations.both(
      "squeeze", doc,
      +[](In x, Maybe<Several> dims) {
        return dims && dims->empty() ? view_as(x, x) : squeeze(x, dims ? dims->dims() : Dims());
      },
      "input"_a, "dim"_a = nb::none());
  operations.both("unsqueeze", "A view with a new dimension of size 1 at `dim`.", &unsqueeze, "input"_a, "dim"_a);
  operations.both(
      "transpose", "A view with two dimensions swapped.", +[](In x, Dim a, Dim b) { return transpose(x, a, b); },
      "input"_a, "dim0"_a, "dim1"_a);
  operations.both(
      "transpose", "A view of a matrix transposed.", +[](In x) { return transpose(x); }, "input"_a);
  operations.both("t", "A view of a matrix transposed; fewer dimensions stay as they are.", &t, "input"_a);
  operations.both(
      "permute", "A view whose dimension `i` is `dims[i]`.",
      +[](In x, const Several& dims) { return permute(x, dims.dims()); }, "input"_a, "dims"_a);
  operations.both("movedim", "A view with each of `source` moved to its `destination`.", &movedim, "input"_a,
                  "source"_a, "destination"_a);
  doc = "A view that repeats dimensions of size 1 and adds leading ones; -1 keeps a size.";
  operations.method(
      "expand", doc, +[](In x, const Several& size) { return expand(x, size); }, "input"_a, "size"_a);
  operations.both(
      "broadcast_to", doc, +[](In x, const Several& size) { return broadcast_to(x, size); }, "input"_a, "size"_a);
  operations.method("expand_as", "`expand(other.shape)`.", &expand_as, "input"_a, "other"_a);
  operations.both(
      "narrow", "A view of `length` places along `dim`, from `start`.",
      +[](In x, Dim dim, Dim start, Dim length) { return narrow(x, dim, start, length); }, "input"_a, "dim"_a,
      "start"_a, "length"_a);
  operations.both(
      "select", "A view of one place along `dim`, without that dimension.",
      +[](In x, Dim dim, Dim index) { return select(x, dim, index); }, "input"_a, "dim"_a, "index"_a);
  operations.both(
      "diagonal", "A view of a diagonal, as the last dimension; a positive `offset` lies above the main one.",
      +[](In x, Dim offset, Dim a, Dim b) { return diagonal(x, offset, a, b); }, "input"_a, "offset"_a = 0,
      "dim1"_a = 0, "dim2"_a = 1);
  operations.method(
      "unfold", "A view of the windows of `size`, `step` apart; the last dimension runs within a window.",
      +[](In x, Dim dim, Dim size, Dim step) { return unfold(x, dim, size, step); }, "input"_a, "dimension"_a, "size"_a,
      "step"_a);
  operations.both("as_strided", "A view of the storage with the given layout.", &as_strided, "input"_a, "size"_a,
                  "stride"_a, "storage_offset"_a = nb::none());
  operations.both("detach", "A tensor on the same storage, cut from the gradient history.", &detach, "input"_a);
}

void bind_parts(Operations& operations) {
  const auto dim = "dim"_a = 0;
  const auto by_size = +[](In x, Dim size, Dim dim) { return split(x, std::int64_t{size}, dim); };
  const auto by_sizes = +[](In x, const Shape& sizes, Dim dim) { return split(x, sizes, dim); };
  const char* doc = "Views along `dim` of one size, of which the last may be shorter, or of the given sizes.";
  operations.function("split", doc, by_size, "tensor"_a, "split_size_or_sections"_a, dim);
  operations.function("split", doc, by_sizes, "tensor"_a, "split_size_or_sections"_a, dim);
  operations.method("split", doc, by_size, "input"_a, "split_size"_a, dim);
  operations.method("split", doc, by_sizes, "input"_a, "split_size"_a, dim);
  operations.both(
      "chunk", "At most `chunks` views of equal size, but for the last.",
      +[](In x, Dim count, Dim dim) { return chunk(x, count, dim); }, "input"_a, "chunks"_a, dim);
  operations.both("unbind", "A view of each place along `dim`.", &unbind, "input"_a, dim);
  for (const char* name : {"cat", "concat", "concatenate"})
    operations.function(name, "Joins tensors along a dimension that they have.", &cat, "tensors"_a, dim);
  operations.function("stack", "Joins tensors of one shape along a new dimension.", &stack, "tensors"_a, dim);
  operations.function("hstack", "Joins vectors end to end, and anything larger along dimension 1.", &hstack,
                      "tensors"_a);
  operations.function("vstack", "Joins along dimension 0, with a vector as one row.", &vstack, "tensors"_a);
}

Tensor interleaved(In x, const Operand& repeats, Maybe<Dim> dim, Maybe<Dim> output_size) {
  Tensor y = repeat_interleave(x, repeats, dim);
  if (const std::int64_t size = y.size(dim.value_or(0)); output_size && *output_size != size)
    fail<ShapeError>("repeat_interleave: output_size is {}, but the repeats add up to {}", std::int64_t{*output_size},
                     size);
  return y;
}

void bind_copies(Operations& operations) {
  operations.method(
      "repeat", "Copies along each dimension; extra counts add leading dimensions.",
      +[](In x, const Several& counts) { return repeat(x, counts); }, "input"_a, "repeats"_a);
  operations.both(
      "tile", "As `repeat`, with missing leading counts taken as 1.",
      +[](In x, const Several& counts) { return tile(x, counts); }, "input"_a, "dims"_a);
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
  operations.both("roll",
                  "Rotates by each of `shifts` along its dimension; with no `dims`, through all elements in order.",
                  &roll, "input"_a, "shifts"_a, "dims"_a = nb::none());
  operations.both(
      "flip", "A copy reversed along `dims`.", +[](In x, const Several& dims) { return flip(x, dims.dims()); },
      "input"_a, "dims"_a);
  operations.both("clone", "A dense copy that keeps the order of dimensions in memory. Gradients flow through it.",
                  &clone, "input"_a);
  operations.method("contiguous", "This tensor if it is contiguous, else a row-major copy.", &contiguous, "input"_a);
}

}  // namespace

void bind_shape(Operations& operations) {
  bind_views(operations);
  bind_parts(operations);
  bind_copies(operations);
}

}  // namespace plait::python
