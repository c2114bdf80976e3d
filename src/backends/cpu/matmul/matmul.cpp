#include <algorithm>
#include <cstdlib>
#include <utility>

#include "backends/cpu/matmul/kernels.hpp"
#include "backends/cpu/matmul/plan.hpp"
#include "backends/cpu/memory.hpp"
#include "backends/cpu/operations.hpp"
#include "backends/cpu/partition.hpp"

namespace plait::cpu {
namespace gemm {
namespace {

/// A Matrix whose elements may be narrower than their sums.
struct Operand {
  const char* data;
  int64_t row, col;
  int64_t size;

  Operand from(int64_t i, int64_t j) const { return {data + (i * row + j * col) * size, row, col, size}; }
  Operand transposed() const { return {data, col, row, size}; }
  template <class T>
  Matrix<T> as() const {
    return {reinterpret_cast<const T*>(data), row, col};
  }
};

/// Merges the batch dimensions and brings the product to the form that the kernels do best.
Problem simplify(Product& product) {
  const auto pop = [](Access& operand) {
    const int64_t stride = operand.strides.back();
    operand.strides.pop_back();
    return stride;
  };
  Problem p{1, product.m, product.n, product.k, 0, 0, 0, 0, 0, element_size(product.a.dtype) < 4};
  p.sum_size = std::max<int64_t>(element_size(product.a.dtype), 4);
  p.a_col = pop(product.a);
  p.a_row = pop(product.a);
  p.b_col = pop(product.b);
  p.b_row = pop(product.b);
  if (!product.batch.empty()) {
    Shape* const strides[] = {&product.a.strides, &product.b.strides};
    merge_dimensions(product.batch, strides);
  }
  // Matrices stacked row on row, against one b, are one tall matrix.
  if (!product.batch.empty() && product.b.strides.back() == 0 &&
      (p.m == 1 || product.a.strides.back() == p.m * p.a_row)) {
    p.a_row = pop(product.a) / p.m;
    p.m *= product.batch.back();
    product.b.strides.pop_back();
    product.batch.pop_back();
  }
  p.batch = numel(product.batch);
  // A column of results lies in memory as a row does. Only short contiguous rows of a are better left as they are.
  if (p.n == 1 && (p.a_row == 1 || p.k >= kMostLanes)) {
    std::swap(product.a, product.b);
    std::swap(p.m, p.n);
    std::swap(p.a_row, p.b_col);
    std::swap(p.a_col, p.b_row);
  }
  if (p.n == 1) p.b_col = 1;
  if (p.k == 1) p.a_col = 1;
  return p;
}

/// One product, summed in T.
template <class T>
class Multiplication {
 public:
  Multiplication(const Product& product, const Problem& problem, const Kernels<T>& kernels)
      : product_(product),
        p_(problem),
        kernels_(kernels),
        plan_(make_plan(problem, kernels.geometry)),
        size_(element_size(product.a.dtype)),
        down_(plan_.rows == p_.m ? 1 : divide_up(p_.m, plan_.rows)),
        across_(plan_.cols == p_.n ? 1 : divide_up(p_.n, plan_.cols)),
        partial_sums_(plan_.parts == 1 ? 0 : plan_.parts * results()) {}

  void run() const {
    const bool on_stack = plan_.scratch() * p_.sum_size <= kStackBytes;
    const Scratch<T> heap(on_stack ? 0 : plan_.scratch() * plan_.workers);
    const int64_t tasks = p_.batch * plan_.parts * across_ * down_;
    parallel_ranges(plan_.workers, tasks, [&](int worker, int64_t begin, int64_t end) {
      alignas(kAlignment) T stack[kStackBytes / sizeof(T)];
      for (int64_t task = begin; task < end; ++task)
        run_task(task, on_stack ? stack : heap.data() + worker * plan_.scratch());
    });
    if (plan_.parts > 1) add_parts();
  }

 private:
  int64_t results() const { return p_.batch * p_.m * p_.n; }

  /// Splits off the last digit of `number`, sparing small products the division.
  static int64_t next_digit(int64_t& number, int64_t base) {
    if (base == 1) return 0;
    if (number < base) return std::exchange(number, 0);
    const int64_t digit = number % base;
    number /= base;
    return digit;
  }

  Operand operand(const Access& access, int64_t item, int64_t row, int64_t col) const {
    int64_t offset = access.offset;
    for (std::size_t d = product_.batch.size(); d-- > 0;)
      offset += next_digit(item, product_.batch[d]) * access.strides[d];
    return {static_cast<const char*>(access.memory) + offset * size_, row, col, size_};
  }

  void run_task(int64_t task, T* scratch) const {
    const int64_t row = next_digit(task, down_) * plan_.rows;
    const int64_t col = next_digit(task, across_) * plan_.cols;
    const int64_t part = next_digit(task, plan_.parts);
    const int64_t item = task;
    const int64_t rows = std::min(plan_.rows, p_.m - row), cols = std::min(plan_.cols, p_.n - col);
    const int64_t stretch = plan_.parts == 1 ? 0 : p_.k / plan_.parts / kMostLanes * kMostLanes;
    const int64_t start = part * stretch, length = part == plan_.parts - 1 ? p_.k - start : stretch;
    const Operand a = operand(product_.a, item, p_.a_row, p_.a_col).from(row, start);
    const Operand b = operand(product_.b, item, p_.b_row, p_.b_col).from(start, col);
    const int64_t first = (item * p_.m + row) * p_.n + col;

    if (plan_.parts > 1 || !p_.widens) {
      T* out = plan_.parts > 1 ? partial_sums_.data() + part * results() : static_cast<T*>(product_.out);
      return multiply(a, b, rows, cols, length, out + first, p_.n, scratch);
    }
    T* sums = scratch + plan_.a_scratch + plan_.b_scratch;
    multiply(a, b, rows, cols, length, sums, cols, scratch);
    for (int64_t i = 0; i < rows; ++i) store(sums + i * cols, cols, first + i * p_.n);
  }

  void multiply(Operand a, Operand b, int64_t m, int64_t n, int64_t k, T* c, int64_t c_row, T* scratch) const {
    const int64_t panel = kernels_.geometry.panel;
    const Panels<T> packed_a{scratch, plan_.line(), panel};
    T* const b_space = scratch + plan_.a_scratch;
    const Panels<T> packed_b =
        plan_.dots ? Panels<T>{b_space, plan_.line(), panel} : Panels<T>{b_space, panel, (plan_.depth + 1) * panel};
    Block<T> block{0, n, 0, {}, {}, nullptr, c_row, false};
    for (int64_t done = 0; done < k; done += block.k, block.accumulate = true) {
      block.k = plan_.next_depth(k - done);
      const Operand b_block = plan_.dots ? b.from(done, 0).transposed() : b.from(done, 0);
      if (plan_.pack_b) {
        pack(b_block, plan_.dots ? n : block.k, plan_.dots ? block.k : n, packed_b);
        block.b = {packed_b.data, packed_b.row, packed_b.panel};
      } else {
        block.b = {b_block.as<T>().data, b_block.row, panel};
      }
      for (int64_t row = 0; row < m; row += block.m) {
        block.m = std::min(plan_.strip_rows, m - row);
        block.c = c + row * c_row;
        if (plan_.pack_a) {
          pack(a.from(row, done), block.m, block.k, packed_a);
          block.a = {packed_a.data, packed_a.row, 1};
        } else {
          block.a = a.from(row, done).as<T>();
        }
        (plan_.dots ? kernels_.dots : kernels_.tiles)(block);
      }
    }
  }

  void pack(Operand from, int64_t rows, int64_t cols, Panels<T> to) const {
    if (p_.widens) return widen_and_pack(from, rows, cols, to);
    kernels_.pack(from.as<T>(), rows, cols, to);
  }

  /// Widens a patch at a time along the grain of `from`, and packs from there.
  void widen_and_pack(Operand from, int64_t rows, int64_t cols, Panels<T> to) const {
    constexpr int64_t kPatch = 64;  // a whole number of panels on every target
    alignas(kAlignment) T patch[kPatch * kPatch];
    const int64_t panel = kernels_.geometry.panel;
    const DType dtype = product_.a.dtype;
    const bool by_rows = rows == 1 || (cols > 1 && std::abs(from.col) <= std::abs(from.row));
    if (by_rows && to.panel == panel) {
      for (int64_t i = 0; i < rows; ++i)
        kernels_.widen(dtype, from.from(i, 0).data, from.col, cols, to.data + i * to.row);
      return;
    }
    for (int64_t i = 0; i < rows; i += kPatch) {
      for (int64_t j = 0; j < cols; j += kPatch) {
        const int64_t height = std::min(kPatch, rows - i), width = std::min(kPatch, cols - j);
        const Operand lines = by_rows ? from.from(i, j) : from.from(i, j).transposed();
        for (int64_t line = 0; line < (by_rows ? height : width); ++line)
          kernels_.widen(dtype, lines.from(line, 0).data, lines.col, by_rows ? width : height, patch + line * kPatch);
        const Matrix<T> wide{patch, kPatch, 1};
        kernels_.pack(by_rows ? wide : wide.transposed(), height, width,
                      {to.data + j / panel * to.panel + i * to.row, to.row, to.panel});
      }
    }
  }

  void store(const T* sums, int64_t count, int64_t first) const {
    if (p_.widens)
      return kernels_.narrow(product_.a.dtype, sums, count, static_cast<char*>(product_.out) + first * size_);
    std::copy_n(sums, count, static_cast<T*>(product_.out) + first);
  }

  /// Pairwise; the number of parts is a power of two.
  void add_parts() const {
    T* const sums = partial_sums_.data();
    for (int64_t half = plan_.parts / 2 * results(); half >= results(); half /= 2) {
      for (int64_t i = 0; i < half; ++i) sums[i] += sums[half + i];
    }
    store(sums, results(), 0);
  }

  const Product& product_;
  const Problem& p_;
  const Kernels<T>& kernels_;
  const Plan plan_;
  const int64_t size_;
  const int64_t down_, across_;  // tasks per result
  const Scratch<T> partial_sums_;
};

template <class T>
[[gnu::noinline]] void multiply_planned(Product& product, const Kernels<T>& kernels) {
  const Problem problem = simplify(product);
  Multiplication<T>(product, problem, kernels).run();
}

template <class T>
void multiply(Product& product) {
  // Up to this size, a plan would take a good part of the time, and would find nothing worth packing or sharing.
  constexpr int64_t kTiny = 32;
  const auto& kernels = std::get<Kernels<T>>(kernel_table());
  const Access &a = product.a, &b = product.b;
  const int64_t m = product.m, n = product.n, k = product.k;
  if (!product.batch.empty() || std::max({m, n, k}) > kTiny || element_size(a.dtype) != sizeof(T))
    return multiply_planned(product, kernels);

  const int64_t panel = kernels.geometry.panel;
  const Matrix<T> left{static_cast<const T*>(a.memory) + a.offset, a.strides[0], a.strides[1]};
  const Matrix<T> right{static_cast<const T*>(b.memory) + b.offset, b.strides[0], b.strides[1]};
  Block<T> block{m, n, k, left, {right.data, right.row, panel}, static_cast<T*>(product.out), n, false};
  alignas(kAlignment) T packed[kTiny * kTiny];
  if (right.col != 1 && n != 1) {
    kernels.pack(right, k, n, {packed, kTiny, panel});
    block.b = {packed, kTiny, panel};
  }
  kernels.tiles(block);
}

}  // namespace
}  // namespace gemm

void matmul(Product& product) {
  const DType dtype = product.a.dtype;
  if (dtype == float64) return gemm::multiply<double>(product);
  if (is_floating_point(dtype)) return gemm::multiply<float>(product);
  if (element_size(dtype) == 8) return gemm::multiply<std::uint64_t>(product);
  gemm::multiply<std::uint32_t>(product);
}

}  // namespace plait::cpu
