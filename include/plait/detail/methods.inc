// Every other method of Tensor is the function of the same name, with this tensor as the first argument. One whose name
// ends in an underscore writes the result to this tensor, and returns that.

#define PLAIT_METHODS(name)                                        \
  [[nodiscard]] Tensor name() const { return plait::name(*this); } \
  const Tensor& name##_() const;
PLAIT_UNARY_FUNCTIONS(PLAIT_METHODS)
#undef PLAIT_METHODS

#define PLAIT_METHODS(name)                                                           \
  [[nodiscard]] Tensor name(const Operand& b) const { return plait::name(*this, b); } \
  const Tensor& name##_(const Operand& b) const;
PLAIT_BINARY_FUNCTIONS(PLAIT_METHODS)
#undef PLAIT_METHODS

#define PLAIT_METHODS(name)                                                                            \
  template <Integer First, Integer... Rest>                                                            \
  [[nodiscard]] Tensor name(First first, Rest... rest) const {                                         \
    return plait::name(*this, {static_cast<std::int64_t>(first), static_cast<std::int64_t>(rest)...}); \
  }
/// These also take their sizes or dimensions as several numbers, as in `x.reshape(2, -1)`.
PLAIT_METHODS(view)
PLAIT_METHODS(reshape)
PLAIT_METHODS(expand)
PLAIT_METHODS(permute)
PLAIT_METHODS(repeat)
PLAIT_METHODS(tile)
#undef PLAIT_METHODS

// Elementwise

[[nodiscard]] Tensor add(const Operand& b, AlphaOption options = {}) const { return plait::add(*this, b, options); }
const Tensor& add_(const Operand& b, AlphaOption options = {}) const;
[[nodiscard]] Tensor sub(const Operand& b, AlphaOption options = {}) const { return plait::sub(*this, b, options); }
const Tensor& sub_(const Operand& b, AlphaOption options = {}) const;
[[nodiscard]] Tensor div(const Operand& b, DivOptions options = {}) const { return plait::div(*this, b, options); }
const Tensor& div_(const Operand& b, DivOptions options = {}) const;
[[nodiscard]] Tensor scale(Scalar factor) const { return plait::scale(*this, factor); }
[[nodiscard]] Tensor add_scalar(Scalar term) const { return plait::add_scalar(*this, term); }
[[nodiscard]] Tensor round(RoundOptions options = {}) const { return plait::round(*this, options); }
const Tensor& round_(RoundOptions options = {}) const;
[[nodiscard]] Tensor clamp(const Bound& min, const Bound& max = {}) const { return plait::clamp(*this, min, max); }
const Tensor& clamp_(const Bound& min, const Bound& max = {}) const;
[[nodiscard]] Tensor clip(const Bound& min, const Bound& max = {}) const { return plait::clip(*this, min, max); }
const Tensor& clip_(const Bound& min, const Bound& max = {}) const;
[[nodiscard]] Tensor lerp(const Tensor& end, const Operand& weight) const { return plait::lerp(*this, end, weight); }
const Tensor& lerp_(const Tensor& end, const Operand& weight) const;
[[nodiscard]] Tensor addcmul(const Tensor& a, const Tensor& b, ValueOption options = {}) const {
  return plait::addcmul(*this, a, b, options);
}
const Tensor& addcmul_(const Tensor& a, const Tensor& b, ValueOption options = {}) const;
[[nodiscard]] Tensor addcdiv(const Tensor& a, const Tensor& b, ValueOption options = {}) const {
  return plait::addcdiv(*this, a, b, options);
}
const Tensor& addcdiv_(const Tensor& a, const Tensor& b, ValueOption options = {}) const;
[[nodiscard]] Tensor isnan() const { return plait::isnan(*this); }
[[nodiscard]] Tensor isinf() const { return plait::isinf(*this); }
[[nodiscard]] Tensor isfinite() const { return plait::isfinite(*this); }
[[nodiscard]] Tensor nan_to_num(const NanToNumOptions& options = {}) const { return plait::nan_to_num(*this, options); }
const Tensor& nan_to_num_(const NanToNumOptions& options = {}) const;
[[nodiscard]] Tensor isclose(const Tensor& b, const CloseOptions& options = {}) const {
  return plait::isclose(*this, b, options);
}
[[nodiscard]] bool allclose(const Tensor& b, const CloseOptions& options = {}) const {
  return plait::allclose(*this, b, options);
}
[[nodiscard]] bool equal(const Tensor& b) const { return plait::equal(*this, b); }
[[nodiscard]] Tensor leaky_relu(double negative_slope = 0.01) const { return plait::leaky_relu(*this, negative_slope); }
const Tensor& leaky_relu_(double negative_slope = 0.01) const;
[[nodiscard]] Tensor bernoulli(const GeneratorOption& options = {}) const { return plait::bernoulli(*this, options); }
[[nodiscard]] Tensor multinomial(std::int64_t samples, Flag replacement = false,
                                 const GeneratorOption& options = {}) const {
  return plait::multinomial(*this, samples, replacement, options);
}
/// This tensor where `condition` holds, else `other`.
[[nodiscard]] Tensor where(const Tensor& condition, const Operand& other) const {
  return plait::where(condition, *this, other);
}

// Shape

[[nodiscard]] Tensor view(const Shape& shape) const { return plait::view(*this, shape); }
[[nodiscard]] Tensor view_as(const Tensor& other) const { return plait::view_as(*this, other); }
[[nodiscard]] Tensor reshape(const Shape& shape) const { return plait::reshape(*this, shape); }
[[nodiscard]] Tensor flatten(Dim first = 0, Dim last = -1) const { return plait::flatten(*this, first, last); }
[[nodiscard]] Tensor unflatten(Dim dim, const Shape& sizes) const { return plait::unflatten(*this, dim, sizes); }
[[nodiscard]] Tensor squeeze(const Dims& dims = {}) const { return plait::squeeze(*this, dims); }
[[nodiscard]] Tensor unsqueeze(Dim dim) const { return plait::unsqueeze(*this, dim); }
[[nodiscard]] Tensor transpose(Dim a, Dim b) const { return plait::transpose(*this, a, b); }
[[nodiscard]] Tensor transpose() const { return plait::transpose(*this); }
[[nodiscard]] Tensor t() const { return plait::t(*this); }
[[nodiscard]] Tensor permute(const Dims& dims) const { return plait::permute(*this, dims); }
[[nodiscard]] Tensor movedim(const Dims& source, const Dims& destination) const {
  return plait::movedim(*this, source, destination);
}
[[nodiscard]] Tensor expand(const Shape& shape) const { return plait::expand(*this, shape); }
[[nodiscard]] Tensor expand_as(const Tensor& other) const { return plait::expand_as(*this, other); }
[[nodiscard]] Tensor broadcast_to(const Shape& shape) const { return plait::broadcast_to(*this, shape); }
[[nodiscard]] Tensor narrow(Dim dim, std::int64_t start, std::int64_t length) const {
  return plait::narrow(*this, dim, start, length);
}
[[nodiscard]] Tensor select(Dim dim, std::int64_t index) const { return plait::select(*this, dim, index); }
[[nodiscard]] Tensor diagonal(std::int64_t offset = 0, Dim dim1 = 0, Dim dim2 = 1) const {
  return plait::diagonal(*this, offset, dim1, dim2);
}
[[nodiscard]] Tensor unfold(Dim dim, std::int64_t size, std::int64_t step) const {
  return plait::unfold(*this, dim, size, step);
}
[[nodiscard]] Tensor as_strided(const Shape& shape, const Shape& strides,
                                std::optional<std::int64_t> offset = {}) const {
  return plait::as_strided(*this, shape, strides, offset);
}
[[nodiscard]] std::vector<Tensor> split(std::int64_t size, Dim dim = 0) const { return plait::split(*this, size, dim); }
[[nodiscard]] std::vector<Tensor> split(const Shape& sizes, Dim dim = 0) const {
  return plait::split(*this, sizes, dim);
}
[[nodiscard]] std::vector<Tensor> split(std::initializer_list<std::int64_t> sizes, Dim dim = 0) const {
  return plait::split(*this, sizes, dim);
}
[[nodiscard]] std::vector<Tensor> chunk(std::int64_t count, Dim dim = 0) const {
  return plait::chunk(*this, count, dim);
}
[[nodiscard]] std::vector<Tensor> unbind(Dim dim = 0) const { return plait::unbind(*this, dim); }
[[nodiscard]] Tensor repeat(const Shape& counts) const { return plait::repeat(*this, counts); }
[[nodiscard]] Tensor tile(const Shape& counts) const { return plait::tile(*this, counts); }
[[nodiscard]] Tensor repeat_interleave(const Operand& repeats, std::optional<Dim> dim = {}) const {
  return plait::repeat_interleave(*this, repeats, dim);
}
[[nodiscard]] Tensor roll(const Dims& shifts, const Dims& dims = {}) const { return plait::roll(*this, shifts, dims); }
[[nodiscard]] Tensor flip(const Dims& dims) const { return plait::flip(*this, dims); }
[[nodiscard]] Tensor clone() const { return plait::clone(*this); }
[[nodiscard]] Tensor contiguous() const { return plait::contiguous(*this); }
[[nodiscard]] Tensor detach() const { return plait::detach(*this); }

// Selection

[[nodiscard]] Tensor gather(Dim dim, const Tensor& index) const { return plait::gather(*this, dim, index); }
[[nodiscard]] Tensor take_along_dim(const Tensor& index, std::optional<Dim> dim = {}) const {
  return plait::take_along_dim(*this, index, dim);
}
[[nodiscard]] Tensor scatter(Dim dim, const Tensor& index, const Operand& source, ScatterOptions options = {}) const {
  return plait::scatter(*this, dim, index, source, options);
}
const Tensor& scatter_(Dim dim, const Tensor& index, const Operand& source, ScatterOptions options = {}) const;
[[nodiscard]] Tensor scatter_add(Dim dim, const Tensor& index, const Tensor& source) const {
  return plait::scatter_add(*this, dim, index, source);
}
const Tensor& scatter_add_(Dim dim, const Tensor& index, const Tensor& source) const;
[[nodiscard]] Tensor index_select(Dim dim, const Tensor& index) const { return plait::index_select(*this, dim, index); }
[[nodiscard]] Tensor index_add(Dim dim, const Tensor& index, const Tensor& source, IndexAddOptions options = {}) const {
  return plait::index_add(*this, dim, index, source, options);
}
const Tensor& index_add_(Dim dim, const Tensor& index, const Tensor& source, IndexAddOptions options = {}) const;
[[nodiscard]] Tensor index_put(const std::vector<Tensor>& indices, const Operand& values,
                               Flag accumulate = false) const {
  return plait::index_put(*this, indices, values, accumulate);
}
const Tensor& index_put_(const std::vector<Tensor>& indices, const Operand& values, Flag accumulate = false) const;
[[nodiscard]] Tensor masked_fill(const Tensor& mask, const Operand& value) const {
  return plait::masked_fill(*this, mask, value);
}
const Tensor& masked_fill_(const Tensor& mask, const Operand& value) const;
[[nodiscard]] Tensor masked_select(const Tensor& mask) const { return plait::masked_select(*this, mask); }
[[nodiscard]] Tensor nonzero() const { return plait::nonzero(*this); }
[[nodiscard]] Tensor triu(std::int64_t diagonal = 0) const { return plait::triu(*this, diagonal); }
const Tensor& triu_(std::int64_t diagonal = 0) const;
[[nodiscard]] Tensor tril(std::int64_t diagonal = 0) const { return plait::tril(*this, diagonal); }
const Tensor& tril_(std::int64_t diagonal = 0) const;
[[nodiscard]] Tensor diag(std::int64_t diagonal = 0) const { return plait::diag(*this, diagonal); }

// Reductions, sorts, searches and products

[[nodiscard]] Tensor sum(const Dims& dims = {}, Flag keepdim = false, DTypeOption options = {}) const {
  return plait::sum(*this, dims, keepdim, options);
}
[[nodiscard]] Tensor prod(const Dims& dims = {}, Flag keepdim = false, DTypeOption options = {}) const {
  return plait::prod(*this, dims, keepdim, options);
}
[[nodiscard]] Tensor mean(const Dims& dims = {}, Flag keepdim = false, DTypeOption options = {}) const {
  return plait::mean(*this, dims, keepdim, options);
}
[[nodiscard]] Tensor var(const Dims& dims = {}, VarianceOptions options = {}) const {
  return plait::var(*this, dims, options);
}
[[nodiscard]] Tensor std(const Dims& dims = {}, VarianceOptions options = {}) const {
  return plait::std(*this, dims, options);
}
[[nodiscard]] Tensor max(const Dims& dims = {}, Flag keepdim = false) const { return plait::max(*this, dims, keepdim); }
[[nodiscard]] Tensor min(const Dims& dims = {}, Flag keepdim = false) const { return plait::min(*this, dims, keepdim); }
[[nodiscard]] Tensor amax(const Dims& dims = {}, Flag keepdim = false) const {
  return plait::amax(*this, dims, keepdim);
}
[[nodiscard]] Tensor amin(const Dims& dims = {}, Flag keepdim = false) const {
  return plait::amin(*this, dims, keepdim);
}
[[nodiscard]] Tensor logsumexp(const Dims& dims = {}, Flag keepdim = false) const {
  return plait::logsumexp(*this, dims, keepdim);
}
[[nodiscard]] Tensor max(const Tensor& b) const { return plait::max(*this, b); }
[[nodiscard]] Tensor min(const Tensor& b) const { return plait::min(*this, b); }
[[nodiscard]] Tensor argmax(std::optional<Dim> dim = {}, Flag keepdim = false) const {
  return plait::argmax(*this, dim, keepdim);
}
[[nodiscard]] Tensor argmin(std::optional<Dim> dim = {}, Flag keepdim = false) const {
  return plait::argmin(*this, dim, keepdim);
}
[[nodiscard]] Tensor norm(double p = 2, const Dims& dims = {}, Flag keepdim = false, DTypeOption options = {}) const {
  return plait::norm(*this, p, dims, keepdim, options);
}
void norm(std::initializer_list<int> dims, Flag keepdim = false) const = delete;
[[nodiscard]] Tensor count_nonzero(const Dims& dims = {}) const { return plait::count_nonzero(*this, dims); }
[[nodiscard]] Tensor trace() const { return plait::trace(*this); }
[[nodiscard]] Tensor median() const { return plait::median(*this); }
[[nodiscard]] Tensor quantile(const Operand& q, std::optional<Dim> dim = {}, Flag keepdim = false,
                              QuantileOptions options = {}) const {
  return plait::quantile(*this, q, dim, keepdim, options);
}
[[nodiscard]] Tensor softmax(Dim dim = -1, DTypeOption options = {}) const {
  return plait::softmax(*this, dim, options);
}
[[nodiscard]] Tensor log_softmax(Dim dim = -1, DTypeOption options = {}) const {
  return plait::log_softmax(*this, dim, options);
}
[[nodiscard]] Tensor argsort(Dim dim = -1, Flag descending = false) const {
  return plait::argsort(*this, dim, descending);
}
[[nodiscard]] Tensor cumsum(Dim dim, DTypeOption options = {}) const { return plait::cumsum(*this, dim, options); }
[[nodiscard]] Tensor cumprod(Dim dim, DTypeOption options = {}) const { return plait::cumprod(*this, dim, options); }
[[nodiscard]] Tensor diff(std::int64_t n = 1, Dim dim = -1, const std::optional<Operand>& prepend = {},
                          const std::optional<Operand>& append = {}) const {
  return plait::diff(*this, n, dim, prepend, append);
}
[[nodiscard]] Tensor unique(UniqueOptions options = {}) const { return plait::unique(*this, options); }
[[nodiscard]] Tensor bincount(BincountOptions options = {}) const { return plait::bincount(*this, options); }
[[nodiscard]] Tensor bincount(const Tensor& weights, BincountOptions options = {}) const {
  return plait::bincount(*this, weights, options);
}
[[nodiscard]] Tensor histc(std::int64_t bins = 100, double min = 0, double max = 0) const {
  return plait::histc(*this, bins, min, max);
}
[[nodiscard]] Tensor matmul(const Tensor& b) const { return plait::matmul(*this, b); }
[[nodiscard]] Tensor mm(const Tensor& b) const { return plait::mm(*this, b); }
[[nodiscard]] Tensor bmm(const Tensor& b) const { return plait::bmm(*this, b); }
[[nodiscard]] Tensor mv(const Tensor& b) const { return plait::mv(*this, b); }
[[nodiscard]] Tensor dot(const Tensor& b) const { return plait::dot(*this, b); }
[[nodiscard]] Tensor outer(const Tensor& b) const { return plait::outer(*this, b); }
[[nodiscard]] Tensor addmm(const Tensor& a, const Tensor& b, AddmmOptions options = {}) const {
  return plait::addmm(*this, a, b, options);
}
const Tensor& addmm_(const Tensor& a, const Tensor& b, AddmmOptions options = {}) const;
[[nodiscard]] Tensor cross(const Tensor& b, std::optional<Dim> dim = {}) const { return plait::cross(*this, b, dim); }
[[nodiscard]] inline ValuesAndIndices max_with_indices(Dim dim, Flag keepdim = false) const;
[[nodiscard]] inline ValuesAndIndices min_with_indices(Dim dim, Flag keepdim = false) const;
[[nodiscard]] inline ValuesAndIndices median(Dim dim, Flag keepdim = false) const;
[[nodiscard]] inline ValuesAndIndices sort(Dim dim = -1, Flag descending = false) const;
[[nodiscard]] inline ValuesAndIndices topk(std::int64_t k, Dim dim = -1, Flag largest = true) const;
