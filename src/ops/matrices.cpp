// Products that are composed of others.

#include <plait/ops/creation.hpp>
#include <plait/ops/matrices.hpp>

#include "primitives/arithmetic/product.hpp"

namespace plait {
namespace {

void check_batches(const char* name, In x, In a, In b) {
  check_rank(name, "the first batch", a, 3);
  check_rank(name, "the second batch", b, 3);
  check_factors(name, a, b);
  check_factors(name, x, a);
  if (a.size(0) != b.size(0) || a.size(2) != b.size(1))
    fail<ShapeError>("{}: the batches {} and {} are not [b, n, m] and [b, m, p]", name, a.shape(), b.shape());
}

/// The order in which to multiply a chain of matrices.
class Chain {
 public:
  explicit Chain(const std::vector<Tensor>& matrices) : matrices_(matrices), plans_(matrices.size() * matrices.size()) {
    for (std::size_t span = 1; span < matrices.size(); ++span)
      for (std::size_t first = 0; first + span < matrices.size(); ++first) choose_split(first, first + span);
  }

  Tensor multiply(std::size_t first, std::size_t last) {
    if (first == last) return matrices_[first];
    const std::size_t split = plan(first, last).split;
    return mm(multiply(first, split), multiply(split + 1, last));
  }

 private:
  struct Plan {
    double cost = 0;
    /// The last matrix of the left factor.
    std::size_t split = 0;
  };

  Plan& plan(std::size_t first, std::size_t last) { return plans_[first * matrices_.size() + last]; }

  void choose_split(std::size_t first, std::size_t last) {
    const auto size = [&](std::size_t i, int dim) { return static_cast<double>(matrices_[i].size(dim)); };
    Plan best{kInfinity};
    for (std::size_t split = first; split < last; ++split) {
      const double own = size(first, 0) * size(split, 1) * size(last, 1);
      const double cost = plan(first, split).cost + plan(split + 1, last).cost + own;
      if (cost < best.cost) best = {cost, split};
    }
    plan(first, last) = best;
  }

  const std::vector<Tensor>& matrices_;
  std::vector<Plan> plans_;
};

}  // namespace

Tensor baddbmm(In x, In a, In b, AddmmOptions options) {
  if (is_autocasting()) return autocast(kLower, baddbmm, x, a, b, options);
  check_batches("baddbmm", x, a, b);
  return weighted_sum("baddbmm", x, product("baddbmm", widened(a), widened(b)), options);
}

Tensor addbmm(In x, In a, In b, AddmmOptions options) {
  if (is_autocasting()) return autocast(kLower, addbmm, x, a, b, options);
  check_batches("addbmm", x, a, b);
  const Tensor total = product("addbmm", widened(a).transpose(0, 1).flatten(1), widened(b).flatten(0, 1));
  return weighted_sum("addbmm", x, total, options);
}

Tensor addmv(In x, In matrix, In vector, AddmmOptions options) {
  if (is_autocasting()) return autocast(kLowerOnGpu, addmv, x, matrix, vector, options);
  check_rank("addmv", "the matrix", matrix, 2);
  check_rank("addmv", "the vector", vector, 1);
  check_factors("addmv", x, matrix);
  return weighted_sum("addmv", x, product("addmv", matrix, vector), options);
}

Tensor addr(In x, In a, In b, AddmmOptions options) {
  if (is_autocasting()) return autocast(kLowerOnGpu, addr, x, a, b, options);
  check_rank("addr", "the first vector", a, 1);
  check_rank("addr", "the second vector", b, 1);
  check_same_device("addr", a, b);
  const DType dtype = result_type({x, a, b}), working = working_type(dtype);
  // Unlike a matrix product's, this factor hides no NaN.
  check_factor("addr", options.alpha, dtype);
  const Tensor column = a.to(working) * round_to(working, options.alpha);
  return weighted_sum("addr", x.to(dtype), outer(column, b.to(working)), {.beta = options.beta});
}

Tensor inner(In a, In b) {
  if (a.ndim() == 0 || b.ndim() == 0) return a * b;
  check_factors("inner", a, b);
  if (a.size(-1) != b.size(-1))
    fail<ShapeError>("inner: the last sizes of shapes {} and {} differ", a.shape(), b.shape());
  return tensordot(a, b, Dims(-1), Dims(-1));
}

Tensor vdot(In a, In b) {
  check_rank("vdot", "the first operand", a, 1);
  check_rank("vdot", "the second operand", b, 1);
  return dot(a, b);
}

Tensor ger(In a, In b) { return outer(a, b); }

Tensor kron(In a, In b) {
  if (a.ndim() == 0 && b.ndim() == 0) return a * b;
  Shape blocks, within, joined;
  for (int64_t back = std::max(a.ndim(), b.ndim()); back > 0; --back) {
    const int64_t count = back <= a.ndim() ? a.size(-back) : 1, size = back <= b.ndim() ? b.size(-back) : 1;
    check_shape("kron", {count, size});
    blocks = followed_by(blocks, {count, 1});
    within = followed_by(within, {1, size});
    joined.push_back(count * size);
  }
  return standalone((a.contiguous().view(blocks) * b.contiguous().view(within)).contiguous().view(joined));
}

Tensor chain_matmul(const std::vector<Tensor>& matrices) {
  if (matrices.empty()) fail<ValueError>("chain_matmul: needs at least one matrix");
  for (const Tensor& matrix : matrices) check_rank("chain_matmul", "each operand", matrix, 2);
  for (std::size_t i = 1; i < matrices.size(); ++i) {
    if (matrices[i - 1].size(1) != matrices[i].size(0))
      fail<ShapeError>("chain_matmul: cannot multiply {} by {}", matrices[i - 1].shape(), matrices[i].shape());
  }
  return matrices.size() == 1 ? matrices[0].clone() : Chain(matrices).multiply(0, matrices.size() - 1);
}

Tensor matrix_power(In x, int64_t n) {
  if (x.ndim() < 2 || x.size(-1) != x.size(-2))
    fail<ShapeError>("matrix_power: needs square matrices, not shape {}", x.shape());
  if (n < 0) fail<ValueError>("matrix_power: a power of {} needs an inverse, which plait lacks", n);
  if (n == 0) return row_major_copy(x).copy_(eye(x.size(-1), {x.dtype(), x.device()}));
  if (n == 1) return row_major_copy(x);
  const Tensor root = n < 4 ? x : matrix_power(x, n / 2);
  return n % 2 == 0 ? matmul(root, root) : matmul(matmul(root, root), x);
}

}  // namespace plait
