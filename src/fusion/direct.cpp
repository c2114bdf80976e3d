#include "fusion/direct.hpp"

#include <cstdlib>
#include <cstring>

#include "backends/cpu/small.hpp"

namespace plait::fusion {
namespace {

/// The result or an operand, as a matrix.
struct Side {
  /// Null for a number.
  const Layout* layout;
  std::byte* first;
  int64_t element_bytes;
  cpu::Pitch pitch;

  std::byte* row(int64_t r) const { return first + r * pitch.row * element_bytes; }
  /// Along the dimension that is `back` from the end, in which the result has `size`.
  int64_t stride(std::size_t back, int64_t size) const {
    if (layout == nullptr || back > layout->rank()) return 0;
    const std::size_t d = layout->rank() - back;
    return layout->shape[d] == size ? layout->strides[d] : 0;
  }
};

[[gnu::always_inline]] inline Side side_of(const Array& x) {
  return {&x.layout, static_cast<std::byte*>(x.address()), static_cast<int64_t>(element_size(x.dtype())), {0, 0}};
}

Side side_of(Constant& number, DType dtype) {
  return {nullptr, reinterpret_cast<std::byte*>(&number), static_cast<int64_t>(element_size(dtype)), {0, 0}};
}

struct Extent {
  int64_t rows = 1;
  int64_t columns = 1;
};

/// Merges the dimensions of `shape` into rows and columns, and sets each side's pitch. Fails if more are left.
template <class... Sides>
[[gnu::always_inline]] inline bool as_matrices(const Shape& shape, Extent& extent, Side& out, Sides&... in) {
  for (std::size_t back = 1; back <= shape.size(); ++back) {
    const int64_t size = shape[shape.size() - back];
    if (size == 1) continue;
    const auto continues = [&](int64_t cpu::Pitch::*along, int64_t length) {
      return out.stride(back, size) == out.pitch.*along * length &&
             ((in.stride(back, size) == in.pitch.*along * length) && ...);
    };
    const auto begin = [&](int64_t cpu::Pitch::*along) {
      out.pitch.*along = out.stride(back, size);
      ((in.pitch.*along = in.stride(back, size)), ...);
    };
    if (extent.columns == 1) {
      begin(&cpu::Pitch::column);
      extent.columns = size;
    } else if (extent.rows == 1 && continues(&cpu::Pitch::column, extent.columns)) {
      extent.columns *= size;
    } else if (extent.rows == 1) {
      begin(&cpu::Pitch::row);
      extent.rows = size;
    } else if (continues(&cpu::Pitch::row, extent.rows)) {
      extent.rows *= size;
    } else {
      return false;
    }
  }
  if (extent.columns == 1) out.pitch.column = ((in.pitch.column = 1), ...);
  if (extent.rows > 1 && std::abs(out.pitch.row) < std::abs(out.pitch.column)) {
    std::swap(extent.rows, extent.columns);
    std::swap(out.pitch.row, out.pitch.column);
    (std::swap(in.pitch.row, in.pitch.column), ...);
    const auto rows_join = [&](const Side& side) { return side.pitch.row == side.pitch.column * extent.columns; };
    if (rows_join(out) && (rows_join(in) && ...)) extent = {1, extent.rows * extent.columns};
  }
  return true;
}

/// Of `x`, or if that is null of `element`.
[[gnu::noinline]] bool copy_directly(const Array* x, Constant* element, const Array& result) {
  Side in = x != nullptr ? side_of(*x) : side_of(*element, result.dtype());
  Side out = side_of(result);
  Extent extent;
  if (!as_matrices(result.shape(), extent, out, in)) return false;
  if (extent.rows == 1 && out.pitch.column == 1 && in.pitch.column == 1) {
    std::memmove(out.first, in.first, extent.columns * out.element_bytes);
  } else {
    cpu::kernels().copy[result.dtype()](out.first, out.pitch, in.first, in.pitch, extent.rows, extent.columns);
  }
  return true;
}

/// Room for an operand whose rows have gaps.
class Gathered {
 public:
  /// Makes the rows of `side` dense, if it fits.
  [[gnu::always_inline]] bool take(Side& side, DType dtype, Extent extent) {
    if (extent.rows * extent.columns * side.element_bytes > sizeof elements_) return false;
    const cpu::Pitch dense{extent.columns, 1};
    cpu::kernels().copy[dtype](elements_, dense, side.first, side.pitch, extent.rows, extent.columns);
    side.first = elements_;
    side.pitch = dense;
    return true;
  }

 private:
  alignas(cpu::kCacheLine) std::byte elements_[4096];
};

/// A call for each row is quicker than a Program's tiles, unless the rows are many and short.
bool suits_rows(const Side& out, Extent extent) {
  return out.pitch.column == 1 && (extent.rows <= 16 || extent.columns >= 24);
}

[[gnu::noinline]] bool map_matrix(cpu::DenseLoop loop, const Array& x, const Array& result) {
  Side out = side_of(result);
  Side in = side_of(x);
  Extent extent;
  Gathered gathered;
  if (!as_matrices(result.shape(), extent, out, in) || !suits_rows(out, extent) ||
      (in.pitch.column != 1 && !gathered.take(in, x.dtype(), extent)))
    return false;
  for (int64_t r = 0; r < extent.rows; ++r) loop(out.row(r), in.row(r), in.row(r), extent.columns);
  return true;
}

[[gnu::noinline]] bool combine_matrices(const Formula& formula, const Array* x, const Array* y, Constant& number,
                                        const Array& result) {
  Side a = x != nullptr ? side_of(*x) : side_of(number, formula.operands);
  Side b = y != nullptr ? side_of(*y) : side_of(number, formula.operands);
  Side out = side_of(result);
  Extent extent;
  if (!as_matrices(result.shape(), extent, out, a, b) || !suits_rows(out, extent)) return false;
  const auto splat = b.pitch.column == 0   ? cpu::Splat::second
                     : a.pitch.column == 0 ? cpu::Splat::first
                                           : cpu::Splat::none;
  const cpu::DenseLoop loop = cpu::kernels().map[formula.op][formula.operands][splat];
  Gathered first, second;
  if (loop == nullptr ||
      (a.pitch.column != 1 && splat != cpu::Splat::first && !first.take(a, formula.operands, extent)) ||
      (b.pitch.column != 1 && splat != cpu::Splat::second && !second.take(b, formula.operands, extent)))
    return false;
  for (int64_t r = 0; r < extent.rows; ++r) loop(out.row(r), a.row(r), b.row(r), extent.columns);
  return true;
}

bool map_directly(cpu::DenseLoop loop, const Array& x, const Array& result) {
  if (loop == nullptr) return false;
  const int64_t count = result.layout.dense_count();
  if (count == 0 || x.layout.dense_count() != count) return map_matrix(loop, x, result);
  loop(result.address(), x.address(), x.address(), count);
  return true;
}

/// An operand that is null is `number`.
bool combine_directly(const Formula& formula, const Array* x, const Array* y, Constant number, const Array& result) {
  const int64_t count = result.layout.dense_count();
  const auto is_dense = [count](const Array* array) {
    return array == nullptr || array->layout.dense_count() == count;
  };
  if (count == 0 || !is_dense(x) || !is_dense(y)) return combine_matrices(formula, x, y, number, result);
  const auto splat = x == nullptr ? cpu::Splat::first : y == nullptr ? cpu::Splat::second : cpu::Splat::none;
  const cpu::DenseLoop loop = cpu::kernels().map[formula.op][formula.operands][splat];
  if (loop == nullptr) return false;
  loop(result.address(), x != nullptr ? x->address() : &number, y != nullptr ? y->address() : &number, count);
  return true;
}

}  // namespace

[[gnu::flatten]] bool run_directly(const Formula& formula, std::span<const Argument> arguments, const Array& result) {
  const auto [op, operands, dtype] = formula;
  const Array* x = arguments[0].array;
  Constant number{};
  if (op == Op::constant) {
    const bool is_one_element = result.numel() == 1;
    store_scalar(is_one_element ? result.address() : &number, dtype, arguments[0].number);
    return is_one_element || copy_directly(nullptr, &number, result);
  }
  if (op == Op::cast && x != nullptr) {
    return operands == dtype ? copy_directly(x, nullptr, result)
                             : map_directly(cpu::kernels().convert[operands][dtype], *x, result);
  }
  if (arguments.size() > 2 || (operands != dtype && !is_comparison(op))) return false;
  // A Program holds a number in the compute type, where it may be beyond the range of a narrow one.
  const auto fits = [&formula](const Array* array) {
    return array != nullptr ? array->dtype() == formula.operands : compute_type(formula.operands) == formula.operands;
  };
  if (!fits(x)) return false;
  if (arguments.size() == 1)
    return x != nullptr && map_directly(cpu::kernels().map[op][operands][cpu::Splat::none], *x, result);
  const Array* y = arguments[1].array;
  if (!fits(y) || (x == nullptr && y == nullptr)) return false;
  if (x == nullptr || y == nullptr) number = make_constant(operands, arguments[x == nullptr ? 0 : 1].number);
  return combine_directly(formula, x, y, number, result);
}

std::shared_ptr<const cpu::Routine> make_routine(Program program, std::uint8_t result,
                                                 std::span<const std::size_t> numbers) {
  return cpu::make_routine(std::move(program), result, numbers);
}

bool run_directly(const cpu::Routine& routine, std::span<const Array* const> inputs, const Array& result) {
  std::array<const void*, cpu::kRoutineInputs> addresses{};
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    evaluate(*inputs[i]->buffer);
    addresses[i] = inputs[i]->address();
  }
  return cpu::run_routine(routine, addresses, result.address(), result.numel());
}

}  // namespace plait::fusion
