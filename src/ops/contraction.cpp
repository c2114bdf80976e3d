// Sums of products over labelled dimensions, as a series of matrix products.

#include "ops/contraction.hpp"

#include <algorithm>
#include <numeric>

#include "primitives/support/slabs.hpp"

namespace plait {
namespace {

bool has_label(const Labels& labels, int label) { return std::ranges::find(labels, label) != labels.end(); }

Labels joined_labels(Labels first, const Labels& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

/// A view of `term` with its dimensions in `order`, and a size of 1 for each label that it lacks.
Tensor in_label_order(const Labelled& term, const Labels& order) {
  Dims dims;
  Shape shape;
  for (const int label : order) {
    const int64_t dim = std::ranges::find(term.labels, label) - term.labels.begin();
    if (dim < std::ssize(term.labels)) dims.push_back(dim);
    shape.push_back(dim < std::ssize(term.labels) ? term.tensor.size(dim) : 1);
  }
  return term.tensor.permute(dims).view(shape);
}

class Contractor {
 public:
  Contractor(const char* operation, std::vector<Labelled> terms, const Labels& output, const Shape& sizes)
      : operation_(operation), terms_(std::move(terms)), output_(output), sizes_(sizes), holders_(sizes.size()) {}

  Tensor run() {
    check_shape(operation_, shape_of(output_));
    const bool sums_one_operand = terms_.size() == 1 && terms_[0].labels.size() > output_.size();
    const bool is_view = terms_.size() == 1 && !sums_one_operand;
    for (Labelled& term : terms_) drop_unit_dimensions(term);
    if (is_view) return in_label_order(terms_[0], output_);

    const bool sums_within = sums_one_operand || has_summed_label([](int holders) { return holders == 1; });
    DType dtype = common_dtype();
    if (sums_within && !is_floating_point(dtype)) dtype = int64;
    // A lone product already sums in float32. Large operands are not copied for the sake of a rounding between steps.
    const auto is_small = [](const Labelled& term) { return term.tensor.numel() <= kSlabElements; };
    const bool widens = (sums_within || terms_.size() > 2) && std::ranges::all_of(terms_, is_small) &&
                        numel(shape_of(output_)) <= kSlabElements;
    const DType working = widens ? working_type(dtype) : dtype;
    for (Labelled& term : terms_) sum_own_labels(term, working);
    while (terms_.size() > 1) contract_best_pair();
    return standalone(in_label_order(terms_[0], output_).to(dtype).contiguous());
  }

 private:
  Shape shape_of(const Labels& labels) const {
    Shape shape;
    for (const int label : labels) shape.push_back(sizes_[label]);
    return shape;
  }

  bool is_summed(int label) const { return !has_label(output_, label); }

  bool has_summed_label(bool (*is_held_by)(int holders)) const {
    for (int label = 0; label < std::ssize(holders_); ++label)
      if (is_summed(label) && is_held_by(holders_[label])) return true;
    return false;
  }

  /// Leaves the term with only the labels along which it varies, which is all that broadcasting needs.
  void drop_unit_dimensions(Labelled& term) {
    for (int64_t d = term.tensor.ndim(); d-- > 0;)
      if (term.tensor.size(d) == 1) term.labels.erase(term.labels.begin() + d);
    term.tensor = term.tensor.squeeze();
    for (const int label : term.labels) ++holders_[label];
  }

  DType common_dtype() const {
    const bool needs_product = has_summed_label([](int holders) { return holders > 1; });
    DType dtype = terms_[0].tensor.dtype();
    for (const Labelled& term : terms_) {
      check_same_device(operation_, terms_[0].tensor, term.tensor);
      if (needs_product) check_same_dtype(operation_, terms_[0].tensor, term.tensor);
      dtype = promote_types(dtype, term.tensor.dtype());
    }
    if (needs_product) check_not_bool(operation_, dtype);
    return dtype;
  }

  void sum_own_labels(Labelled& term, DType dtype) const {
    const auto is_own = [&](int label) { return holders_[label] == 1 && is_summed(label); };
    Dims dims;
    for (std::size_t d = 0; d < term.labels.size(); ++d)
      if (is_own(term.labels[d])) dims.push_back(d);
    std::erase_if(term.labels, is_own);
    term.tensor = term.tensor.to(dtype);
    if (!dims.empty()) term.tensor = term.tensor.sum(dims);
    // A sum over sizes of 1 must not hand back the operand's own storage.
    if (dims.empty() && terms_.size() == 1) term.tensor = term.tensor.clone();
  }

  /// The part that each label of two terms plays in their product.
  struct Roles {
    Labels batch, left, inner, right;

    Labels kept() const { return joined_labels(joined_labels(batch, left), right); }
  };

  Roles roles_of(const Labelled& a, const Labelled& b) const {
    Roles roles;
    for (const int label : a.labels) {
      const bool is_last_use = holders_[label] == 2 && is_summed(label);
      (!has_label(b.labels, label) ? roles.left : is_last_use ? roles.inner : roles.batch).push_back(label);
    }
    for (const int label : b.labels)
      if (!has_label(a.labels, label)) roles.right.push_back(label);
    return roles;
  }

  /// Pairs that share a label come before outer products, and then those that leave the fewest elements.
  std::pair<bool, double> cost_of(const Labelled& a, const Labelled& b) const {
    const Roles roles = roles_of(a, b);
    double elements = 1;
    for (const int label : roles.kept()) elements *= static_cast<double>(sizes_[label]);
    return {roles.batch.empty() && roles.inner.empty(),
            elements - static_cast<double>(a.tensor.numel()) - static_cast<double>(b.tensor.numel())};
  }

  void contract_best_pair() {
    // Each step looks at every pair, so among thousands of terms it keeps to the last ones.
    constexpr std::size_t kMostCompared = 128;
    const std::size_t start = terms_.size() - std::min(terms_.size(), kMostCompared);
    std::size_t first = start;
    std::size_t second = start + 1;
    std::pair least{true, kInfinity};
    for (std::size_t i = start; terms_.size() > 2 && i < terms_.size(); ++i) {
      for (std::size_t j = i + 1; j < terms_.size(); ++j)
        if (const auto cost = cost_of(terms_[i], terms_[j]); cost < least)
          std::tie(least, first, second) = std::tuple(cost, i, j);
    }
    // With the output's last label on the right, the result more often needs no copy.
    if (!output_.empty() && !has_label(terms_[second].labels, output_.back())) std::swap(terms_[first], terms_[second]);
    const Roles roles = roles_of(terms_[first], terms_[second]);
    terms_[first] = multiply_terms(terms_[first], terms_[second], roles);
    terms_.erase(terms_.begin() + second);
    for (const int label : roles.batch) --holders_[label];
  }

  Labelled multiply_terms(const Labelled& a, const Labelled& b, const Roles& roles) const {
    const Labels kept = terms_.size() == 2 && roles.inner.empty() ? output_ : roles.kept();
    check_shape(operation_, shape_of(kept));
    if (roles.inner.empty()) return {in_label_order(a, kept) * in_label_order(b, kept), kept};
    if (roles.left.empty() && roles.right.empty()) {
      // Dot products are one fused pass, whatever the strides.
      const Labels order = joined_labels(kept, roles.inner);
      const Dims inner = dim_range(std::ssize(kept), std::ssize(order));
      return {sum(widened(in_label_order(a, order)) * widened(in_label_order(b, order)), inner).to(a.tensor.dtype()),
              kept};
    }
    const auto matrices = [&](const Labelled& term, const Labels& rows, const Labels& columns) {
      const Shape shape = followed_by(shape_of(roles.batch), {numel(shape_of(rows)), numel(shape_of(columns))});
      return in_label_order(term, joined_labels(joined_labels(roles.batch, rows), columns)).reshape(shape);
    };
    const Tensor product = matmul(matrices(a, roles.left, roles.inner), matrices(b, roles.inner, roles.right));
    return {product.view(shape_of(kept)), kept};
  }

  const char* operation_;
  std::vector<Labelled> terms_;
  const Labels& output_;
  const Shape& sizes_;
  /// For each label, how many terms have it.
  std::vector<int> holders_;
};

}  // namespace

Tensor contract_labels(const char* operation, std::vector<Labelled> terms, const Labels& output, const Shape& sizes) {
  const NoAutocast no_autocast;
  return Contractor(operation, std::move(terms), output, sizes).run();
}

Tensor tensordot(In a, In b, const Dims& a_dims, const Dims& b_dims) {
  constexpr const char* kName = "tensordot";
  if (a_dims.size() != b_dims.size())
    fail<ValueError>("tensordot: the dimensions {} and {} differ in number", a_dims, b_dims);
  if (!a_dims.empty() && (a.ndim() == 0 || b.ndim() == 0))
    fail<DimensionError>("tensordot: a 0-d tensor has no dimension to sum over");
  const DimSet summed = wrap_dims(kName, a_dims, a.ndim());
  wrap_dims(kName, b_dims, b.ndim());

  // Each dimension starts with a label of its own, and a summed one of `b` then takes its partner's.
  Labels left(a.ndim());
  Labels right(b.ndim());
  std::iota(left.begin(), left.end(), 0);
  std::iota(right.begin(), right.end(), static_cast<int>(a.ndim()));
  Shape sizes = a.shape();
  for (const int64_t size : b.shape()) sizes.push_back(size);
  for (std::size_t i = 0; i < a_dims.size(); ++i) {
    const std::size_t a_dim = wrap_dim(kName, a_dims[i], a.ndim());
    const std::size_t b_dim = wrap_dim(kName, b_dims[i], b.ndim());
    if (sizes[a_dim] == 1) sizes[a_dim] = b.size(b_dim);
    if (b.size(b_dim) != 1 && b.size(b_dim) != sizes[a_dim])
      fail<ShapeError>("tensordot: dimension {} of {} and dimension {} of {} differ in size", a_dim, a.shape(), b_dim,
                       b.shape());
    right[b_dim] = left[a_dim];
  }
  Labels output = joined_labels(left, right);
  std::erase_if(output, [&](int label) { return label < a.ndim() && contains(summed, label); });
  // On the CPU the policy is that of a matrix product, unless the result is a single number.
  const bool is_number = std::ranges::all_of(output, [&](int label) { return sizes[label] == 1; });
  const Autocaster convert({is_number ? Precision::unchanged : Precision::lower, Precision::common}, a, b);
  const Tensor first = convert(a), second = convert(b);
  check_same_dtype(kName, first, second);
  check_not_bool(kName, first.dtype());
  return contract_labels(kName, {{first, left}, {second, right}}, output, sizes).to(first.dtype());
}

Tensor tensordot(In a, In b, int64_t count) {
  if (count < 0 || count > std::min(a.ndim(), b.ndim()))
    fail<DimensionError>("tensordot: cannot sum over {} dimensions of shapes {} and {}", count, a.shape(), b.shape());
  return tensordot(a, b, dim_range(-count, 0), dim_range(0, count));
}

}  // namespace plait
