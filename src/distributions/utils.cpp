#include "distributions/common.hpp"

namespace plait::distributions {
namespace {

/// The places in a flattened square matrix of the elements on and below `diag`.
Tensor triangle_places(int64_t size, int64_t diag, Device device) {
  const Tensor places = tril_indices(size, size, diag, {.device = device});
  return places.select(0, 0) * size + places.select(0, 1);
}

}  // namespace

void fail_no_formula(std::string_view owner, const char* what) {
  fail<NotImplementedError>("{}: has no formula for {}", owner, what);
}

void fail_no_factorisation(const char* what) {
  fail<NotImplementedError>("{} needs a matrix factorisation, and plait has none yet", what);
}

Shape joined(const Shape& first, const Shape& second) {
  Shape both = first;
  for (const int64_t size : second) both.push_back(size);
  return both;
}

Shape without_last(std::string_view owner, const Shape& shape, int64_t count) {
  if (std::ssize(shape) < count)
    fail<ShapeError>("{}: needs at least {} dimensions, but the shape is {}", owner, count, shape);
  return {shape.begin(), shape.end() - count};
}

Shape only_last(std::string_view owner, const Shape& shape, int64_t count) {
  return {shape.begin() + without_last(owner, shape, count).size(), shape.end()};
}

void check_dim_count(const char* owner, const char* what, int64_t count) {
  if (count < 0 || count > max_rank)
    fail<ValueError>("{}: {} must be within [0, {}], not {}", owner, what, max_rank, count);
}

Shape lengths_of_parts(const char* owner, std::size_t parts, const Shape& lengths) {
  if (parts == 0) fail<ValueError>("{}: needs at least one part", owner);
  if (lengths.empty()) return std::vector<int64_t>(parts, 1);
  if (lengths.size() != parts) fail<ValueError>("{}: the lengths {} do not suit {} parts", owner, lengths, parts);
  return lengths;
}

Tensor counting(int64_t count, In like) { return arange(count, {like.dtype(), like.device()}); }

Tensor spread(In x, const Shape& shape) {
  return x.shape() == shape ? x : x.expand(broadcast_shapes("distributions", x.shape(), shape));
}

Tensor all_rightmost(In mask, int64_t count) {
  return count == 0 ? mask : mask.all(dim_range(std::ssize(without_last("check", mask.shape(), count)), mask.ndim()));
}

Tensor log_beta(In a, In b) { return lgamma(a) + lgamma(b) - lgamma(a + b); }

Value times(const Value& a, const Value& b) {
  if (a.tensor() != nullptr || b.tensor() != nullptr) return mul(a, b);
  return a.number().to<double>() * b.number().to<double>();
}

std::vector<Tensor> broadcast_all(const std::vector<Value>& values) {
  TensorOptions options;
  Shape shape;
  for (const Value& value : values) {
    const Tensor* x = value.tensor();
    if (x == nullptr) continue;
    shape = broadcast_shapes("broadcast_all", shape, x->shape());
    if (!options.device) options.device = x->device();
    if (!options.dtype && x->is_floating_point()) options.dtype = x->dtype();
  }
  if (!options.dtype) options.dtype = get_default_dtype();
  std::vector<Tensor> tensors;
  tensors.reserve(values.size());
  for (const Value& value : values)
    tensors.push_back(spread(value.tensor() != nullptr ? *value.tensor() : full({}, value.number(), options), shape));
  return tensors;
}

Tensor sum_rightmost(In value, int64_t count) {
  check_dim_count("sum_rightmost", "the count", count);
  return count == 0 ? value : sum(value, dim_range(std::max<int64_t>(value.ndim() - count, 0), value.ndim()));
}

Tensor clamp_probs(In probs) {
  const double eps = finfo(probs.dtype()).eps;
  return clamp(probs, eps, 1 - eps);
}

Tensor probs_to_logits(In probs, bool is_binary) {
  const Tensor p = clamp_probs(probs);
  return is_binary ? log(p) - log1p(-p) : log(p);
}

Tensor logits_to_probs(In logits, bool is_binary) { return is_binary ? sigmoid(logits) : softmax(logits, -1); }

Tensor tril_matrix_to_vec(In mat, int64_t diag) {
  if (mat.ndim() < 2 || mat.size(-1) != mat.size(-2))
    fail<ShapeError>("tril_matrix_to_vec: needs square matrices, but the shape is {}", mat.shape());
  const int64_t size = mat.size(-1);
  if (diag < -size || diag >= size)
    fail<ValueError>("tril_matrix_to_vec: a matrix of size {} has no diagonal {}", size, diag);
  return index_select(mat.flatten(-2), -1, triangle_places(size, diag, mat.device()));
}

Tensor vec_to_tril_matrix(In vec, int64_t diag) {
  // The count is a triangular number, less the corner that a positive `diag` would put outside the matrix.
  const auto count = static_cast<double>(vec.size(-1)), offset = static_cast<double>(diag);
  const double side = (std::sqrt(1 + 8 * count + (diag > 0 ? 8 * offset * (offset + 1) : 0)) - 1) / 2 - offset;
  if (side != std::floor(side) || side < offset || side > 1e9)
    fail<ShapeError>("vec_to_tril_matrix: no square matrix has {} elements up to its diagonal {}", vec.size(-1), diag);
  const auto size = static_cast<int64_t>(side);
  const Tensor flat = vec.new_zeros(ending_in(vec.shape(), {size * size}));
  return index_add(flat, -1, triangle_places(size, diag, vec.device()), vec).unflatten(-1, {size, size});
}

}  // namespace plait::distributions
