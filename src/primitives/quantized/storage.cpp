#include "primitives/quantized/storage.hpp"

#include "primitives/kernels/call.hpp"
#include "primitives/selection/lookup.hpp"
#include "primitives/support/slabs.hpp"

namespace plait {
namespace {

struct Decode {
  const Encoded& matrix;

  Tensor run(In bytes) const {
    const Shape shape = ending_in(bytes.shape(), {matrix.columns});
    if (bytes.numel() == 0 || bytes.is_meta()) return empty(shape, {float32, bytes.device()});
    const ir::DecodeBlocks work{{matrix.format, 0, bytes.numel() / bytes.size(-1), matrix.columns}};
    return wrap(kernels::granted("dequantize",
                                 kernels::ask(work, {&array_of(bytes)}).result({shape, float32}, {0, "dequantize"})));
  }
  Tensor batched(const Batcher& batch, In bytes) const { return compute(*this, batch.leading(bytes)); }
};

/// Without `indices`, all the rows.
struct Deinterleave {
  ir::BlockRows rows;
  const Array& panels;

  Tensor run(In indices) const {
    const Shape shape = followed_by(indices.defined() ? indices.shape() : Shape{rows.count}, {rows.row_bytes()});
    check_shape("embedding", shape);
    if (numel(shape) == 0) return empty(shape, {uint8, panels.device()});
    auto call = kernels::ask(ir::Deinterleave{rows}, {&panels, array_or_null(indices)});
    return wrap(kernels::granted("dequantize", call.result({shape, uint8})));
  }
  Tensor batched(const Batcher& batch, In indices) const { return compute(*this, batch.leading(indices)); }
};

void check_not_reinterpreted(const char* operation, In x) {
  if (example_of(x).reinterprets())
    fail<TypeError>("{}: a quantised tensor cannot be viewed as {}; dequantize() it first", operation, x.dtype());
}

/// Returns a view like `x`, of the storage that `make` gives for the rows that `x` reaches.
template <class F>
Tensor remade(const char* operation, In x, const F& make) {
  check_not_reinterpreted(operation, x);
  BatchedArray view = example_of(x);
  const std::shared_ptr<Encoded>& matrix = view.buffer->encoded();
  EncodedRows rows{matrix, 0, matrix->columns == 0 ? matrix->rows : 0};
  if (const Array all = view.whole(); all.numel() > 0) {
    const auto [first, last] = all.layout.reach();
    rows.first = first / matrix->columns;
    rows.count = last / matrix->columns + 1 - rows.first;
  }
  view.layout.offset = rows.count == 0 ? 0 : view.layout.offset - rows.first * matrix->columns;
  const Tensor made = unrecorded([&] { return make(rows); });
  return wrap_batched(BatchedArray(array_of(made).with_layout(view.layout), view.batch));
}

}  // namespace

Tensor EncodedRows::bytes() const {
  Encoded::Blocks blocks = matrix->blocks();
  if (blocks.order == Encoded::Order::interleaved) return compute(Deinterleave{described(), blocks.bytes}, Tensor());
  return wrap(std::move(blocks.bytes)).narrow(0, first, count);
}

Tensor EncodedRows::bytes_at(In indices) const {
  Encoded::Blocks blocks = matrix->blocks();
  if (blocks.order == Encoded::Order::interleaved) return compute(Deinterleave{described(), blocks.bytes}, indices);
  return look_up_rows(wrap(std::move(blocks.bytes)).narrow(0, first, count), indices, {});
}

Tensor EncodedRows::decode(In bytes) const { return compute(Decode{*matrix}, bytes); }

Tensor EncodedRows::decoded() const { return decode(bytes()); }

std::optional<EncodedRows> whole_rows_of(In x) {
  const BatchedArray& view = example_of(x);
  const std::shared_ptr<Encoded>& matrix = view.buffer->encoded();
  const int64_t columns = matrix->columns;
  if (view.batch || view.reinterprets() || view.rank() == 0 || view.shape().back() != columns ||
      !view.layout.is_contiguous())
    return {};
  if (view.numel() == 0)
    return EncodedRows{matrix, 0, columns == 0 ? std::min(matrix->rows, numel(ending_in(view.shape(), {1}))) : 0};
  if (view.layout.offset % columns != 0) return {};
  return EncodedRows{matrix, view.layout.offset / columns, view.numel() / columns};
}

EncodedRows whole_rows_of(const char* operation, In x) {
  if (std::optional<EncodedRows> rows = whole_rows_of(x)) return std::move(*rows);
  fail<TypeError>(
      "{}: this view of a quantised tensor, of shape {}, is not whole rows of it in order; dequantize() it first",
      operation, x.shape());
}

Tensor on_blocks(Array bytes, Encoded::Order order, BlockFormat format, const Shape& shape, DType dtype) {
  const int64_t rows = numel(ending_in(shape, {1})), columns = shape.back();
  const Device device = bytes.device();
  fusion::evaluate(*bytes.buffer);
  const int64_t offset = bytes.layout.offset;
  bytes.layout = Layout::dense({rows, traits(format).row_bytes(columns)});
  bytes.layout.offset = offset;
  auto matrix = std::make_shared<Encoded>(format, rows, columns, Encoded::Blocks{std::move(bytes), order});
  return wrap({Buffer::encoding(dtype, numel(shape), device, std::move(matrix)), shape});
}

Tensor encoded_as(In x, DType dtype) {
  check_not_reinterpreted("to", x);
  if (!is_floating_point(dtype) || element_size(dtype) < 2)
    fail<TypeError>("to: a quantised tensor cannot stand for {}; dequantize() it first", dtype);
  const BatchedArray& view = example_of(x);
  Array other(Buffer::encoding(dtype, view.capacity(), view.device(), view.buffer->encoded()), view.layout);
  return wrap_batched(BatchedArray(std::move(other), view.batch));
}

Tensor encoded_on(In x, Device device) {
  return remade("to", x, [&](const EncodedRows& rows) {
    return on_blocks(array_of(rows.bytes().to(device)), Encoded::Order::plain, rows.matrix->format,
                     {rows.count, rows.matrix->columns}, x.dtype());
  });
}

std::string to_string(BlockFormat format) {
  if (static_cast<std::size_t>(format) >= std::size(kBlockFormats))
    fail<ValueError>("{} is not a BlockFormat", static_cast<int>(format));
  return std::string(traits(format).name);
}

bool is_quantized(In input) { return is_encoded(input); }

Tensor dequantize(In input) {
  if (!is_encoded(input)) return input.to(float32);
  return remade("dequantize", input, [&](const EncodedRows& rows) {
    const Blueprint whole{{rows.count, rows.matrix->columns}, input.dtype(), input.device()};
    if (whole.dtype == float32) return rows.decoded();
    return assemble({whole.shape, dim_bit(1), slab_elements(whole.device)}, whole,
                    [&](const Slab& slab) { return rows.part(slab.first[0], slab.sizes[0]).decoded(); });
  });
}

QuantizedTensor::QuantizedTensor(In tensor) : Tensor(tensor) {
  if (!is_encoded(tensor)) fail<TypeError>("QuantizedTensor: {} is not quantised; use quantize()", tensor.summary());
}

QuantizedTensor QuantizedTensor::from_blocks(In blocks, BlockFormat format, const Shape& shape, DType dtype) {
  const std::string name = to_string(format);
  check_shape("from_blocks", shape);
  if (shape.empty()) fail<DimensionError>("from_blocks: a quantised tensor has at least one dimension");
  if (blocks.dtype() != uint8) fail<TypeError>("from_blocks: the blocks must be uint8, not {}", blocks.dtype());
  if (const Shape due = ending_in(shape, {traits(format).row_bytes(shape.back())}); blocks.shape() != due)
    fail<ShapeError>("from_blocks: {} of shape {} has blocks of shape {}, not {}", name, shape, due, blocks.shape());
  return encoded_as(on_blocks(array_of(row_major_copy(blocks)), Encoded::Order::plain, format, shape, float32), dtype);
}

BlockFormat QuantizedTensor::format() const {
  return example_of(QuantizedTensor(static_cast<In>(*this))).buffer->encoded()->format;
}

Tensor QuantizedTensor::blocks() const {
  const EncodedRows rows = whole_rows_of("blocks", QuantizedTensor(static_cast<In>(*this)));
  return rows.bytes().clone().view(ending_in(shape(), {rows.described().row_bytes()}));
}

Tensor QuantizedTensor::dequantize() const { return plait::dequantize(*this); }

}  // namespace plait
