// Writes, and the in-place form of every elementwise operation: its ordinary form followed by a write. Deferral makes
// the two one pass.

#include "ops/write.hpp"

#include "array/result_order.hpp"
#include "autograd/views.hpp"
#include "fusion/long_chain.hpp"
#include "ops/product.hpp"

namespace plait {
namespace {

/// Lets go of `source` first, so that a pending one need not be stored.
void write_last(In target, Tensor& source) {
  Array values = array_of(source);
  source = Tensor();
  fusion::write(array_of(target), std::move(values));
}

/// For a `source` whose history describes the target's new value. If its node saved it, as that of `exp` does, it would
/// be stored beside the target. The node gets a pending copy of the target instead, which only a later write computes.
/// `relu_` is chosen to save memory, so as in PyTorch a later write is an error at `backward` instead.
void store_with_own_history(In target, Tensor& source, bool may_be_written_again) {
  const Array& written = array_of(target);
  const Ref<autograd::Node> node = impl_of(source).grad_fn;
  autograd::Rewrite rewrite(target, source);
  const Buffer& result = *array_of(source).buffer;
  const bool saves_target = written.numel() > 0 && (result.is_pending() || !may_be_written_again) &&
                            node->replace_saved_output(result, written, written.buffer->version + 1);
  write_last(target, source);
  rewrite.commit();
  if (!saves_target || !may_be_written_again) return;
  try {
    node->replace_saved_output(*written.buffer, fusion::copy(written, permuted_strides(written)), 0);
  } catch (const StorageError&) {  // NOLINT(bugprone-empty-catch): the node keeps the target, and notices a later write
  } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch)
  }
}

/// Writes `source`, whose own history describes the target's new value if `has_history`.
void store(const char* operation, In target, Tensor source, bool has_history) {
  if (!autograd::check_write(operation, target, autograd::requires_grad(source))) return write_last(target, source);
  if (has_history && source.dtype() == target.dtype() && !source.is_leaf())
    return store_with_own_history(target, source, std::string_view(operation) != "relu_");
  const Tensor after = target.detach();
  autograd::record_always(operation, after, wrt(source, pass_through), wrt(target, zero_gradient));
  autograd::Rewrite rewrite(target, after);
  write_last(target, source);
  rewrite.commit();
}

/// Stands clones in for the operands that are about to be overwritten, since a gradient may need their old values. A
/// large clone that no gradient saves is never computed.
class Originals {
 public:
  Originals(In target, bool recorded) : buffer_(recorded ? array_of(target).buffer.get() : nullptr) {}

  In operator()(In x) { return array_of(x).buffer.get() == buffer_ ? clones_[count_++] = x.clone() : x; }
  Operand operator()(const Operand& x) { return x.tensor() != nullptr ? (*this)(*x.tensor()) : x; }
  Bound operator()(const Bound& x) { return x ? (*this)(*x) : x; }

 private:
  const Buffer* buffer_;
  std::array<Tensor, 3> clones_;
  std::size_t count_ = 0;
};

Operand as_operand(In x) { return x; }
Operand as_operand(const Operand& x) { return x; }
Operand as_operand(const Bound& x) { return x.value_or(0); }

In update(const char* name, In x, Tensor result) {
  if (array_of(result).shape() != array_of(x).shape())
    fail<ShapeError>("{}: the result has shape {}, which does not fit in place in {}", name, result.shape(), x.shape());
  if (category(result.dtype()) > category(x.dtype()))
    fail<TypeError>("{}: the result is {}, which cannot be stored in place in {}", name, result.dtype(), x.dtype());
  check_same_device(name, x, result);
  check_distinct_elements(name, x);
  store(name, x, std::move(result), true);
  return x;
}

template <class F, class... Arguments>
In in_place(const char* name, In x, const F& compute, const Arguments&... arguments) {
  const fusion::LongChain chain;  // the write computes it
  Tensor result;
  {
    const NoAutocast no_autocast;
    Originals original(x, is_recorded(x, as_operand(arguments)...));
    result = compute(original(x), original(arguments)...);
  }
  return update(name, x, std::move(result));
}

/// `x op= b` in one loop, if nothing is converted or recorded. A short one is not deferred, and so would take two.
bool try_arithmetic(const char* name, Op op, In x, const Operand& b) {
  const Array& target = array_of(x);
  const DType dtype = target.dtype();
  const Operands operands{x, b};
  return compute_type(dtype) == dtype && (op != Op::div || is_floating_point(dtype)) &&
         result_type(operands) == dtype && !target.layout.may_overlap_itself() &&
         !autograd::check_write(name, x, autograd::requires_grad(b)) &&
         fusion::try_write_directly(target, {op, dtype, dtype}, {operands.begin(), operands.end()});
}

template <class... Options>
bool try_shortcut(std::string_view, In, const Options&...) {
  return false;
}
bool try_shortcut(std::string_view name, In x, const Operand& b) {
  return name == "mul" && try_arithmetic("mul_", Op::mul, x, b);
}
bool try_shortcut(std::string_view name, In x, const Operand& b, const AlphaOption& options) {
  return is_one(options.alpha) &&
         (name == "add" ? try_arithmetic("add_", Op::add, x, b) : try_arithmetic("sub_", Op::sub, x, b));
}
bool try_shortcut(std::string_view, In x, const Operand& b, const DivOptions& options) {
  return options.rounding_mode.empty() && try_arithmetic("div_", Op::div, x, b);
}
bool try_shortcut(std::string_view, In x, In a, In b, const AddmmOptions& options) {
  return try_addmm_in_place(x, a, b, options);
}

}  // namespace

void check_distinct_elements(const char* operation, In target) {
  if (array_of(target).layout.may_overlap_itself())
    fail<ValueError>("{}: elements of the target (shape {}, strides {}) may share memory; clone() it first", operation,
                     target.shape(), target.strides());
}

In write(const char* operation, In target, Tensor source) {
  if (!broadcasts_to(source.shape(), target.shape()))
    fail<ShapeError>("{}: cannot write shape {} to shape {}", operation, source.shape(), target.shape());
  // One value can go to shared elements, but its gradient would be counted for each.
  if (source.ndim() > 0 || is_recorded(source)) check_distinct_elements(operation, target);
  if (source.device() != target.device()) source = source.to(target);
  store(operation, target, std::move(source), false);
  return target;
}

Tensor source_for(const char* operation, In target, const Operand& value) {
  check_storable(operation, value, target.dtype());
  const Tensor source = to_tensor(value, target.dtype(), target.device());
  return source.device() == target.device() ? source : source.to(target);
}

Tensor without_extra_ones(Tensor source, std::size_t rank) {
  while (source.shape().size() > rank && source.size(0) == 1) source = source.squeeze(0);
  return source;
}

In Tensor::copy_(In source) const { return write("copy_", *this, source); }

In Tensor::fill_(const Operand& value) const {
  if (value.tensor() != nullptr) {
    check_rank("fill_", "the value", *value.tensor(), 0);
    return write("fill_", *this, *value.tensor());
  }
  check_storable("fill_", value, dtype());
  const Argument number{nullptr, value.number()};
  if (!autograd::check_write("fill_", *this, false) &&
      fusion::try_write_directly(array_of(*this), {Op::constant, dtype(), dtype()}, {&number, 1}))
    return *this;
  // A GPU takes a constant of the target's shape as a kernel argument; a 0-d one would be stored first.
  const Shape constant_shape = device().is_cpu() ? Shape() : shape();
  store("fill_", *this, wrap(fusion::full(constant_shape, value.number(), dtype(), device())), false);
  return *this;
}

// IN_PLACE(name, (parameters), (operands), options...) defines `name_`.
#define PLAIT_EXPAND(...) __VA_OPT__(, ) __VA_ARGS__
#define PLAIT_IN_PLACE(name, parameters, operands, ...)                                                     \
  In Tensor::name##_ parameters const {                                                                     \
    if (try_shortcut(#name, *this PLAIT_EXPAND operands PLAIT_EXPAND(__VA_ARGS__))) return *this;           \
    const auto compute = [&](const auto&... all) { return plait::name(all... PLAIT_EXPAND(__VA_ARGS__)); }; \
    return in_place(#name "_", *this, compute PLAIT_EXPAND operands);                                       \
  }
#define PLAIT_UNARY(name) PLAIT_IN_PLACE(name, (), ())
#define PLAIT_BINARY(name) PLAIT_IN_PLACE(name, (const Operand& b), (b))

PLAIT_UNARY_FUNCTIONS(PLAIT_UNARY)
PLAIT_BINARY_FUNCTIONS(PLAIT_BINARY)
PLAIT_IN_PLACE(add, (const Operand& b, AlphaOption options), (b), options)
PLAIT_IN_PLACE(sub, (const Operand& b, AlphaOption options), (b), options)
PLAIT_IN_PLACE(div, (const Operand& b, DivOptions options), (b), options)
PLAIT_IN_PLACE(round, (RoundOptions options), (), options)
PLAIT_IN_PLACE(clamp, (const Bound& min, const Bound& max), (min, max))
PLAIT_IN_PLACE(clip, (const Bound& min, const Bound& max), (min, max))
PLAIT_IN_PLACE(lerp, (In end, const Operand& weight), (end, weight))
PLAIT_IN_PLACE(addcmul, (In a, In b, ValueOption options), (a, b), options)
PLAIT_IN_PLACE(addcdiv, (In a, In b, ValueOption options), (a, b), options)
PLAIT_IN_PLACE(addmm, (In a, In b, AddmmOptions options), (a, b), options)
PLAIT_IN_PLACE(nan_to_num, (const NanToNumOptions& options), (), options)
PLAIT_IN_PLACE(leaky_relu, (double negative_slope), (), negative_slope)
PLAIT_IN_PLACE(masked_fill, (In mask, const Operand& value), (mask, value))
PLAIT_IN_PLACE(triu, (int64_t diagonal), (), diagonal)
PLAIT_IN_PLACE(tril, (int64_t diagonal), (), diagonal)

}  // namespace plait
