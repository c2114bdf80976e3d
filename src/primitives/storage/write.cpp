#include "primitives/storage/write.hpp"

#include "array/result_order.hpp"
#include "autograd/views.hpp"
#include "primitives/storage/view.hpp"

namespace plait {
namespace {

void write_examples(const char* operation, const BatchedArray& target, BatchedArray source) {
  if (!covers(target.batch, source.batch)) fail_to_share(operation);
  if (!target.batch) return fusion::write(target, std::move(source));
  const BatchDim& dim = target.batch->dims.back();
  if (find_level(source.batch, dim.level) != nullptr) {
    source = source.exposed(dim.level, dim.size);
    while (source.rank() <= target.rank()) insert_dim(operation, source.layout, 1);
  }
  write_examples(operation, target.exposed(dim.level, dim.size), std::move(source));
}

/// Lets go of `source` first, so that a pending one need not be stored.
void write_last(const char* operation, In target, Tensor& source) {
  BatchedArray values = example_of(source);
  source = Tensor();
  if (values.batch || example_of(target).batch) return write_examples(operation, example_of(target), std::move(values));
  fusion::write(example_of(target), std::move(values));
}

/// For a `source` whose history describes the target's new value. If its node saved it, as that of `exp` does, it would
/// be stored beside the target. The node gets a pending copy of the target instead, which only a later write computes.
/// `relu_` is chosen to save memory, so as in PyTorch a later write is an error at `backward` instead.
void store_with_own_history(const char* operation, In target, Tensor& source) {
  const bool may_be_written_again = std::string_view(operation) != "relu_";
  const BatchedArray& written = example_of(target);
  const Ref<autograd::Node> node = impl_of(source).grad_fn;
  autograd::Rewrite rewrite(target, source);
  const Buffer& result = *example_of(source).buffer;
  const bool saves_target = written.numel() > 0 && (result.is_pending() || !may_be_written_again) &&
                            node->replace_saved_output(result, written, written.buffer->version + 1);
  write_last(operation, target, source);
  rewrite.commit();
  if (!saves_target || !may_be_written_again) return;
  try {
    node->replace_saved_output(*written.buffer, example_of(copy_with_strides(target, permuted_strides(written))), 0);
  } catch (const StorageError&) {  // NOLINT(bugprone-empty-catch): the node keeps the target, and notices a later write
  } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch)
  }
}

/// Writes `source`, whose own history describes the target's new value if `has_history`.
void store(const char* operation, In target, Tensor source, bool has_history) {
  if (!autograd::check_write(operation, target, is_recorded(source))) return write_last(operation, target, source);
  if (has_history && source.dtype() == target.dtype() && !source.is_leaf())
    return store_with_own_history(operation, target, source);
  const Tensor after = target.detach();
  record_elementwise(operation, after, wrt(source, pass_through), wrt(target, zero_gradient));
  autograd::Rewrite rewrite(target, after);
  write_last(operation, target, source);
  rewrite.commit();
}

}  // namespace

In store_result(const char* name, In x, Tensor result) {
  if (example_of(result).shape() != example_of(x).shape())
    fail<ShapeError>("{}: the result has shape {}, which does not fit in place in {}", name, result.shape(), x.shape());
  if (category(result.dtype()) > category(x.dtype()))
    fail<TypeError>("{}: the result is {}, which cannot be stored in place in {}", name, result.dtype(), x.dtype());
  check_same_device(name, x, result);
  check_distinct_elements(name, x);
  store(name, x, std::move(result), true);
  return x;
}

bool try_arithmetic(const char* name, Op op, In x, const Operand& b) {
  const Array& target = example_of(x);
  const DType dtype = target.dtype();
  const Operands operands{x, b};
  return !operands.is_batched() && compute_type(dtype) == dtype && (op != Op::div || is_floating_point(dtype)) &&
         result_type(operands) == dtype && !target.layout.may_overlap_itself() &&
         !autograd::check_write(name, x, is_recorded(b)) &&
         fusion::try_write_directly(target, {op, dtype, dtype}, {operands.begin(), operands.end()});
}

void check_distinct_elements(const char* operation, In target) {
  const BatchedArray& array = example_of(target);
  if (array.batch ? array.whole().layout.may_overlap_itself() : array.layout.may_overlap_itself())
    fail<ValueError>("{}: elements of the target (shape {}, strides {}) may share memory; clone() it first", operation,
                     target.shape(), target.strides());
}

In write(const char* operation, In target, Tensor source) {
  if (!broadcasts_to(source.shape(), target.shape()))
    fail<ShapeError>("{}: cannot write shape {} to shape {}", operation, source.shape(), target.shape());
  // One value can go to shared elements, but its gradient would be counted for each.
  if (source.ndim() > 0 || is_recorded(source) || is_batched(source)) check_distinct_elements(operation, target);
  if (source.device() != target.device()) source = source.to(target);
  store(operation, target, std::move(source), false);
  return target;
}

void overwrite(In target, Tensor source) { write_last("write", target, source); }

void fail_to_share(const char* operation) {
  fail<ValueError>(
      "{}: inside vmap, a tensor that all examples share cannot be given a value for each. Use the form that is not in "
      "place, or make the target from a mapped tensor, as with new_zeros or zeros_like",
      operation);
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
  if (!is_batched(*this) && !autograd::check_write("fill_", *this, false) &&
      fusion::try_write_directly(array_of(*this), {Op::constant, dtype(), dtype()}, {&number, 1}))
    return *this;
  // A GPU takes a constant of the target's shape as a kernel argument; a 0-d one would be stored first.
  const Shape constant_shape = device().is_cpu() ? Shape() : shape();
  store("fill_", *this, constant(constant_shape, value.number(), dtype(), device()), false);
  return *this;
}

}  // namespace plait
