#include "backends/cpu/matmul/matmul.hpp"

#include <algorithm>
#include <cstdint>
#include <type_traits>
#include <utility>

#include "backends/cpu/cpu.hpp"
#include "backends/cpu/inference/epilogue.hpp"
#include "backends/cpu/matmul/kernels.hpp"
#include "backends/cpu/matmul/operand.hpp"
#include "backends/cpu/matmul/plan.hpp"
#include "backends/cpu/partition.hpp"
#include "runtime/memory.hpp"

namespace plait::cpu {
namespace gemm {
namespace {

/// Splits off the last digit of `number`, sparing small products the division.
int64_t next_digit(int64_t& number, int64_t base) {
  if (base == 1) return 0;
  if (number < base) return std::exchange(number, 0);
  const int64_t digit = number % base;
  number /= base;
  return digit;
}

const char* start_of(const Access& access, const Shape& batch, int64_t item, int64_t size) {
  int64_t offset = access.offset;
  for (std::size_t d = batch.size(); d-- > 0;) offset += next_digit(item, batch[d]) * access.strides[d];
  return static_cast<const char*>(access.memory) + offset * size;
}

Operand left_of(const Product& product, const Problem& p, int64_t item) {
  return {start_of(product.a, product.batch, item, p.element_size), p.a_row, p.a_col, p.element_size};
}

Operand right_of(const Product& product, const Problem& p, int64_t item) {
  return {start_of(product.b, product.batch, item, p.b_size), p.b_row, p.b_col, p.b_size};
}

/// Merges the batch dimensions and brings the product to the form that the kernels do best.
Problem simplify(Product& product) {
  const auto pop = [](Access& operand) {
    const int64_t stride = operand.strides.back();
    operand.strides.pop_back();
    return stride;
  };
  Problem p{1,
            product.m,
            product.n,
            product.k,
            0,
            0,
            0,
            0,
            static_cast<int64_t>(element_size(product.a.dtype)),
            static_cast<int64_t>(element_size(product.b.dtype))};
  p.a_col = pop(product.a);
  p.a_row = pop(product.a);
  p.b_col = pop(product.b);
  p.b_row = pop(product.b);
  if (!product.batch.empty()) {
    Shape* const strides[] = {&product.a.strides, &product.b.strides};
    merge_dimensions(product.batch, strides);
  }
  // Matrices stacked row on row, against one b, are one tall matrix.
  const auto stack = [&] {
    if (product.batch.empty() || product.b.strides.back() != 0) return;
    if (p.m > 1 && product.a.strides.back() != p.m * p.a_row) return;
    p.a_row = pop(product.a) / p.m;
    p.m *= product.batch.back();
    product.b.strides.pop_back();
    product.batch.pop_back();
  };
  stack();
  // A column of results lies in memory as a row does. Only short contiguous rows of a are better left as they are.
  if (p.n == 1 && (p.a_row == 1 || p.k >= kMostLanes)) {
    std::swap(product.a, product.b);
    std::swap(p.m, p.n);
    std::swap(p.a_row, p.b_col);
    std::swap(p.a_col, p.b_row);
    stack();
  }
  p.batch = numel(product.batch);
  if (p.n == 1) p.b_col = 1;
  if (p.k == 1) p.a_col = 1;
  return p;
}

/// One product, summed in T.
template <class T>
class Multiplication {
 public:
  Multiplication(const Product& product, const Problem& problem, const Kernels<T>& kernels, const T* bias,
                 const Addend* addend = nullptr, inference::Epilogue* epilogue = nullptr)
      : product_(product),
        p_(problem),
        kernels_(kernels),
        bias_(bias),
        addend_(addend),
        epilogue_(epilogue),
        plan_(make_plan(problem, kernels.geometry)),
        down_(plan_.rows == p_.m ? 1 : divide_up(p_.m, plan_.rows)),
        across_(plan_.cols == p_.n ? 1 : divide_up(p_.n, plan_.cols)),
        partial_sums_(plan_.parts == 1 ? 0 : plan_.parts * results()) {}

  void run() const {
    const bool on_stack = fits_stack(p_, plan_);
    const Scratch<T> heap(on_stack ? 0 : plan_.scratch() * plan_.workers);
    const int64_t tasks = p_.batch * plan_.parts * across_ * down_;
    parallel_ranges(plan_.workers, tasks, [&](int worker, int64_t begin, int64_t end) {
      alignas(kAlignment) T stack[kStackBytes / sizeof(T)];
      for (int64_t task = begin; task < end; ++task)
        run_task(task, on_stack ? stack : heap.data() + worker * plan_.scratch());
    });
    if (plan_.parts > 1) add_parts();
    if (plan_.parts > 1) finish({0, p_.m}, {0, p_.n});
  }

 private:
  int64_t results() const { return p_.batch * p_.m * p_.n; }

  void run_task(int64_t task, T* scratch) const {
    const int64_t row = next_digit(task, down_) * plan_.rows;
    const int64_t col = next_digit(task, across_) * plan_.cols;
    const int64_t part = next_digit(task, plan_.parts);
    const int64_t item = task;
    const int64_t rows = std::min(plan_.rows, p_.m - row), cols = std::min(plan_.cols, p_.n - col);
    const int64_t stretch = plan_.parts == 1 ? 0 : p_.k / plan_.parts / kMostLanes * kMostLanes;
    const int64_t start = part * stretch, length = part == plan_.parts - 1 ? p_.k - start : stretch;
    const Operand a = left_of(product_, p_, item).from(row, start);
    const Operand b = right_of(product_, p_, item).from(start, col);
    const int64_t first = (item * p_.m + row) * p_.n + col;
    const T* const bias = bias_ != nullptr && plan_.parts == 1 ? bias_ + col : nullptr;

    if (plan_.parts > 1 || !p_.stages_sums()) {
      T* out = plan_.parts > 1 ? partial_sums_.data() + part * results() : static_cast<T*>(product_.out);
      multiply(a, b, rows, cols, length, out + first, p_.n, bias, scratch);
      if (plan_.parts == 1) finish({row, rows}, {col, cols});
      return;
    }
    T* sums = scratch + plan_.a_scratch + plan_.b_scratch;
    multiply(a, b, rows, cols, length, sums, cols, bias, scratch);
    for (int64_t i = 0; i < rows; ++i) store(sums + i * cols, cols, first + i * p_.n);
  }

  void finish(conv::Part rows, conv::Part cols) const {
    if (epilogue_ != nullptr) epilogue_->finish(rows, cols, static_cast<float*>(product_.out) + rows.first * p_.n);
  }

  auto kernel() const {
    if (!p_.widens_b() || plan_.pack_b) return plan_.dots ? kernels_.dots : kernels_.tiles;
    const DType dtype = product_.b.dtype;
    const NarrowKernels<T>& narrow = kernels_.narrow[dtype == float16 || p_.element_size == 1 ? 0 : 1];
    return plan_.dots ? narrow.dots : narrow.rows;
  }

  void multiply(Operand a, Operand b, int64_t m, int64_t n, int64_t k, T* c, int64_t c_row, const T* bias,
                T* scratch) const {
    const int64_t panel = kernels_.geometry.panel;
    const Panels<T> packed_a{scratch, plan_.line(), panel};
    T* const b_space = scratch + plan_.a_scratch;
    const Panels<T> packed_b =
        plan_.dots ? Panels<T>{b_space, plan_.line(), panel} : Panels<T>{b_space, panel, (plan_.depth + 1) * panel};
    Block<T> block{0, n, 0, {}, {}, nullptr, c_row, false};
    for (int64_t done = 0; done < k; done += block.k, block.accumulate = true) {
      block.k = next_depth(k - done, plan_.depth);
      if (done + block.k == k) block.bias = bias;
      const Operand b_block = plan_.dots ? b.from(done, 0).transposed() : b.from(done, 0);
      if (plan_.pack_b) {
        pack(product_.b.dtype, b_block, plan_.dots ? n : block.k, plan_.dots ? block.k : n, packed_b);
        block.b = {packed_b.data, packed_b.row, packed_b.panel};
      } else {
        block.b = {b_block.as<T>().data, b_block.row, panel};
      }
      for (int64_t row = 0; row < m; row += block.m) {
        block.m = std::min(plan_.strip_rows, m - row);
        block.c = c + row * c_row;
        if (plan_.pack_a) {
          pack(product_.a.dtype, a.from(row, done), block.m, block.k, packed_a);
          block.a = {packed_a.data, packed_a.row, 1};
        } else {
          block.a = a.from(row, done).as<T>();
        }
        kernel()(block);
      }
    }
  }

  void pack(DType dtype, Operand from, int64_t rows, int64_t cols, Panels<T> to) const {
    if constexpr (sizeof(T) == 4) {
      if (from.size < 4) return widen_and_pack(kernels_, dtype, from, rows, cols, to);
    }
    kernels_.pack(from.as<T>(), rows, cols, to);
  }

  void store(T* sums, int64_t count, int64_t first) const {
    if constexpr (std::is_floating_point_v<T>) {
      if (addend_ != nullptr) apply_addend(*addend_, product_.n, first, count, sums);
    }
    void* out = static_cast<char*>(product_.out) + first * p_.element_size;
    if (p_.widens()) return narrow(product_.a.dtype, sums, count, out);
    std::copy_n(sums, count, static_cast<T*>(out));
  }

  /// Pairwise; the number of parts is a power of two.
  void add_parts() const {
    T* const sums = partial_sums_.data();
    for (int64_t half = plan_.parts / 2 * results(); half >= results(); half /= 2) {
      for (int64_t i = 0; i < half; ++i) sums[i] += sums[half + i];
    }
    for (int64_t i = 0; bias_ != nullptr && i < results(); ++i) sums[i] += bias_[i % p_.n];
    store(sums, results(), 0);
  }

  const Product& product_;
  const Problem& p_;
  const Kernels<T>& kernels_;
  const T* const bias_;
  const Addend* const addend_;
  inference::Epilogue* const epilogue_;
  const Plan plan_;
  const int64_t down_, across_;  // tasks per result
  const Scratch<T> partial_sums_;
};

// Up to this size each way, a plan would take a good part of the time and change nothing.
constexpr int64_t kTiny = 32;

/// `block.b` is still to be set.
template <class T>
[[gnu::always_inline]] inline void multiply_tiny(const Kernels<T>& kernels, Block<T> block, Matrix<T> b) {
  const int64_t panel = kernels.geometry.panel;
  alignas(kAlignment) T packed[kTiny * kTiny];
  if (b.col != 1 && block.n != 1) {
    kernels.pack(b, block.k, block.n, {packed, kTiny, panel});
    b = {packed, kTiny, 1};
  }
  block.b = {b.data, b.row, panel};
  kernels.tiles(block);
}

/// For `count` matrices b that are the columns of one, and so can be packed several at a time.
template <class T>
void multiply_side_by_side(const Kernels<T>& kernels, Block<T> block, int64_t count, int64_t a_step, Matrix<T> b) {
  constexpr int64_t kWidth = 2 * kTiny;
  alignas(kAlignment) T packed[kTiny * kWidth];
  block.b = {packed, kWidth, kernels.geometry.panel};
  const int64_t most = kWidth / block.n;
  for (int64_t done = 0; done < count; done += most) {
    const int64_t items = std::min(most, count - done);
    kernels.pack(b.from(0, done * block.n), block.k, items * block.n, {packed, kWidth, block.b.panel});
    kernels.batch(block, items, a_step, block.n);
    block.a.data += items * a_step;
    block.c += items * block.m * block.n;
  }
}

/// The items from `begin` up to `end`, a run along the last dimension of the batch at a time.
template <class T>
void multiply_tiny_batch(const Product& product, const Problem& p, const Kernels<T>& kernels, const T* bias,
                         int64_t begin, int64_t end) {
  const bool is_batched = !product.batch.empty();
  const int64_t length = is_batched ? product.batch.back() : 1;
  const int64_t a_step = is_batched ? product.a.strides.back() : 0, b_step = is_batched ? product.b.strides.back() : 0;
  for (int64_t item = begin, count = 0; item < end; item += count) {
    count = std::min(length - item % length, end - item);
    Matrix<T> b = right_of(product, p, item).as<T>();
    T* const c = static_cast<T*>(product.out) + item * p.m * p.n;
    Block<T> block{p.m, p.n,   p.k, left_of(product, p, item).as<T>(), {b.data, b.row, kernels.geometry.panel}, c,
                   p.n, false, bias};
    if (b.col == 1) {
      kernels.batch(block, count, a_step, b_step);
      continue;
    }
    if (b_step == p.n * b.col) {
      multiply_side_by_side(kernels, block, count, a_step, b);
      continue;
    }
    for (int64_t i = 0; i < count; ++i, block.a.data += a_step, b.data += b_step, block.c += p.m * p.n)
      multiply_tiny(kernels, block, b);
  }
}

template <class T>
[[gnu::noinline]] void multiply_in_general(Product& product, const Kernels<T>& kernels, const T* bias) {
  const Problem p = simplify(product);
  if (std::max({p.m, p.n, p.k}) > kTiny || p.widens_b()) return Multiplication<T>(product, p, kernels, bias).run();
  parallel_ranges(workers_for(p), p.batch,
                  [&](int, int64_t begin, int64_t end) { multiply_tiny_batch(product, p, kernels, bias, begin, end); });
}

/// The strides along a `k` of 1 can be anything, and may overflow an address when the tiles step past their last term.
void tame_strides(Product& product) {
  if (product.k != 1) return;
  product.a.strides.back() = 1;
  product.b.strides[product.batch.size()] = product.n;
}

template <class T>
void multiply_and_add(Product& product, const Addend& addend) {
  tame_strides(product);
  Problem p = simplify(product);
  p.has_addend = true;
  Multiplication<T>(product, p, std::get<Kernels<T>>(kernel_table()), nullptr, &addend).run();
}

template <class T>
void multiply(Product& product, const T* bias = nullptr) {
  const auto& kernels = std::get<Kernels<T>>(kernel_table());
  tame_strides(product);
  if (!product.batch.empty() || std::max({product.m, product.n, product.k}) > kTiny ||
      element_size(product.b.dtype) != sizeof(T))
    return multiply_in_general(product, kernels, bias);
  const auto matrix = [](const Access& access) {
    return Matrix<T>{static_cast<const T*>(access.memory) + access.offset, access.strides[0], access.strides[1]};
  };
  multiply_tiny<T>(
      kernels,
      {product.m, product.n, product.k, matrix(product.a), {}, static_cast<T*>(product.out), product.n, false, bias},
      matrix(product.b));
}

}  // namespace
}  // namespace gemm

void matmul(Product& product) {
  const DType dtype = product.a.dtype;
  check_has_own_kernels("matmul", dtype);
  if (dtype == float64) return gemm::multiply<double>(product);
  if (is_floating_point(dtype)) return gemm::multiply<float>(product);
  if (element_size(dtype) == 8) return gemm::multiply<std::uint64_t>(product);
  gemm::multiply<std::uint32_t>(product);
}

void matmul_and_add(Product& product, const float* bias) { gemm::multiply(product, bias); }
void matmul_and_add(Product& product, const double* bias) { gemm::multiply(product, bias); }

void matmul_and_finish(Product& product, const float* bias, inference::Epilogue& epilogue, bool is_as_packed) {
  gemm::tame_strides(product);
  gemm::Problem p = gemm::simplify(product);
  p.is_as_packed = is_as_packed;
  gemm::Multiplication(product, p, std::get<gemm::Kernels<float>>(gemm::kernel_table()), bias, nullptr, &epilogue)
      .run();
}

void matmul_and_add(Product& product, const Addend& addend) {
  check_has_own_kernels("addmm", product.a.dtype);
  if (product.a.dtype == float64) return gemm::multiply_and_add<double>(product, addend);
  gemm::multiply_and_add<float>(product, addend);
}

}  // namespace plait::cpu
