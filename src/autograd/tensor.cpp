// A Tensor's lifetime, properties and gradient record.

#include <mutex>

#include <plait/autograd.hpp>

#include "autograd/grad_scope.hpp"
#include "autograd/record.hpp"
#include "core/fail.hpp"
#include "runtime/in_turn.hpp"

namespace plait {
namespace {

detail::TensorImpl& requiring_grad(const char* operation, const Tensor& x) {
  detail::TensorImpl& impl = autograd::current(x);
  if (!impl.requires_grad) fail<AutogradError>("{}: this tensor does not require a gradient", operation);
  return impl;
}

bool drop_reference(detail::TensorImpl& impl) noexcept {
  return impl.references.load(std::memory_order_acquire) == 1 ||
         impl.references.fetch_sub(1, std::memory_order_acq_rel) == 1;
}

/// `host` is the storage that `impl` lies in, if it is a guest.
void destroy_tensor(detail::TensorImpl* impl, Ref<Buffer>& host) noexcept {
  const Ref<Buffer> outlives_guest = std::move(host);
  const bool is_guest = impl->is_guest;
  impl->~TensorImpl();
  if (!is_guest) free_block(impl, sizeof(detail::TensorImpl));
}

void destroy_with_extras(void* object) noexcept {
  auto* impl = static_cast<detail::TensorImpl*>(object);
  destroy_tensor(impl, impl->extras().host ? impl->extras().host : impl->array.buffer);
}

}  // namespace

bool is_grad_enabled() noexcept { return detail::modes.grad; }
void set_grad_enabled(bool enabled) noexcept { detail::modes.grad = enabled; }
std::uint64_t detail::limit_tangents(std::uint64_t level) noexcept {
  return std::exchange(modes.tangents_below, level);
}

void detail::fail_undefined() {
  fail<ValueError>("this tensor is undefined, as is a default-constructed one or a missing grad(); test defined()");
}

void detail::fail_batched() {
  fail<ValueError>(
      "vmap: this needs the elements of one tensor, and is given a batch of them. Inside vmap a tensor cannot be read "
      "(as by item, if or numpy) or decide a shape (as in nonzero, unique or indexing by a mask); use where instead");
}

void detail::retain(TensorImpl* impl) noexcept { impl->references.fetch_add(1, std::memory_order_relaxed); }

[[gnu::flatten]] void detail::release(TensorImpl* impl) noexcept {
  while (impl != nullptr && drop_reference(*impl)) {
    // Its gradient or a hook may hold the last reference to another such tensor.
    if (impl->extras_if_any) return destroy_in_turn(impl, destroy_with_extras);
    TensorImpl* base = Internals::leak(impl->base);
    destroy_tensor(impl, impl->array.buffer);
    impl = base;
  }
}

void detail::TensorImpl::set_history(Ref<autograd::Node> node, std::uint32_t node_output) {
  std::shared_ptr<Tensor> retained = retain_at(*node, node_output);
  set_history(std::move(node), node_output, std::move(retained));
}

std::shared_ptr<Tensor> detail::TensorImpl::retain_at(autograd::Node& node, std::uint32_t node_output) const {
  if (!extras_if_any || !extras_if_any->retains_grad) return nullptr;
  auto cell = std::make_shared<Tensor>(*extras_if_any->grad);
  node.listeners(node_output).retained = cell;
  return cell;
}

void detail::TensorImpl::set_history(Ref<autograd::Node> node, std::uint32_t node_output,
                                     std::shared_ptr<Tensor> retained) noexcept {
  grad_fn = std::move(node);
  output = node_output;
  requires_grad = true;
  if (retained) extras_if_any->grad = std::move(retained);
}

Device Storage::device() const noexcept { return buffer_->device(); }
int64_t Storage::size() const noexcept { return buffer_->bytes() / element_size(dtype_); }
int64_t Storage::nbytes() const noexcept { return buffer_->bytes(); }

Storage Storage::view(DType dtype) const {
  buffer_->check_readable_as(dtype);
  return {buffer_, dtype};
}

Tensor::Tensor(const Storage& storage, const Shape& shape, const Shape& strides, int64_t offset) {
  Layout layout{shape, strides, offset};
  check_within("Tensor", layout, storage.size());
  *this = wrap({Ref(storage.buffer_.get()), storage.dtype(), std::move(layout)});
}

Storage Tensor::storage() const {
  return {{Ref(array_of(*this).buffer).leak(), [](Buffer* buffer) { buffer->release(); }}, dtype()};
}

const Shape& Tensor::shape() const& { return example_of(*this).shape(); }
const Shape& Tensor::strides() const& { return example_of(*this).layout.strides; }
int64_t Tensor::offset() const { return example_of(*this).layout.offset; }
DType Tensor::dtype() const { return example_of(*this).dtype(); }
Device Tensor::device() const { return example_of(*this).device(); }
int64_t Tensor::numel() const { return example_of(*this).numel(); }
bool Tensor::is_contiguous() const { return example_of(*this).layout.is_contiguous(); }

bool Tensor::requires_grad() const { return autograd::current(*this).requires_grad; }
bool Tensor::is_leaf() const { return !autograd::current(*this).grad_fn; }
autograd::GradFn Tensor::grad_fn() const { return autograd::GradFn(autograd::current(*this).grad_fn.get()); }

const Tensor& Tensor::requires_grad_(Flag requires_grad) const {
  detail::TensorImpl& impl = autograd::current(*this);
  if (impl.grad_fn) {
    if (requires_grad) return *this;
    fail<AutogradError>("requires_grad_: only a leaf can stop requiring a gradient, and {} made this; use detach()",
                        impl.grad_fn->name());
  }
  if (requires_grad && !is_floating_point())
    fail<TypeError>("requires_grad_: only a floating tensor can have a gradient, and this is {}", dtype());
  if (requires_grad && impl.array.buffer->is_encoded())
    fail<TypeError>(
        "requires_grad_: a quantised tensor cannot be trained; dequantize() it, or train an adapter beside it");
  impl.requires_grad = requires_grad;
  if (requires_grad) {
    // From here on it is a root of its own, whatever it was a view of.
    impl.base = Tensor();
    impl.is_untracked_view = false;
  }
  return *this;
}

void Tensor::set_data(const Tensor& data) const {
  detail::TensorImpl& impl = autograd::current(*this);
  BatchedArray array = example_of(data);
  if (!covers(impl.array.batch, array.batch))
    fail<ValueError>("set_data: inside vmap, a tensor that all examples share cannot take the data of each");
  // `x.data += y` ends in this, and must not part a view from its base.
  if (array.lies_on(impl.array) && array.batch == impl.array.batch) return;
  if (autograd::has_tangent(impl))
    fail<AutogradError>("set_data: inside jvp, a tensor that has a tangent cannot take other data; use copy_");
  if (impl.grad_fn && (array.shape() != impl.array.shape() || array.dtype() != impl.array.dtype() ||
                       array.device() != impl.array.device()))
    fail<AutogradError>("set_data: only a leaf can take data of another shape, dtype or device, and {} made this",
                        impl.grad_fn->name());
  if (impl.requires_grad && !data.is_floating_point())
    fail<TypeError>("set_data: only a floating tensor can have a gradient, and the data is {}", data.dtype());
  if (impl.requires_grad && array.buffer->is_encoded())
    fail<TypeError>("set_data: a tensor that requires a gradient cannot take quantised data");
  if (impl.is_guest && !impl.extras().host) impl.extras().host = impl.array.buffer;
  impl.array = std::move(array);
  impl.tangents = {};
  impl.base = Tensor();
  impl.is_untracked_view = false;
  ++impl.rewrites;  // so that its views notice
}

Tensor Tensor::grad() const {
  detail::TensorImpl& impl = impl_of(*this);
  const std::lock_guard lock(impl.mutex);
  return impl.extras_if_any ? *impl.extras_if_any->grad : Tensor();
}

void Tensor::set_grad(const Tensor& gradient) const {
  if (gradient.defined()) {
    if (gradient.is_same(*this)) fail<ValueError>("set_grad: a tensor cannot be its own gradient");
    if (gradient.shape() != shape())
      fail<ShapeError>("set_grad: the tensor has shape {} and the gradient {}", shape(), gradient.shape());
    if (gradient.dtype() != dtype())
      fail<TypeError>("set_grad: the tensor is {} and the gradient {}", dtype(), gradient.dtype());
    if (gradient.device() != device())
      fail<DeviceError>("set_grad: the tensor is on {} and the gradient on {}", device(), gradient.device());
  }
  detail::TensorImpl& impl = impl_of(*this);
  // The old one goes after the lock, since freeing it can run a user's code.
  Tensor other = gradient;
  const std::lock_guard lock(impl.mutex);
  if (impl.extras_if_any || gradient.defined()) std::swap(*impl.extras().grad, other);
}

void Tensor::retain_grad() const {
  detail::TensorImpl& impl = requiring_grad("retain_grad", *this);
  if (!impl.grad_fn) return;
  impl.extras().retains_grad = true;
  impl.grad_fn->listeners(impl.output).retained = impl.extras().grad;
}

bool Tensor::retains_grad() const {
  const detail::TensorImpl& impl = impl_of(*this);
  return impl.extras_if_any && impl.extras_if_any->retains_grad;
}

autograd::HookHandle Tensor::register_hook(autograd::Hook hook) const {
  detail::TensorImpl& impl = requiring_grad("register_hook", *this);
  auto& hooks = (impl.grad_fn ? impl.grad_fn->listeners(impl.output) : impl.extras().listeners).hooks;
  if (hooks.size() == hooks.capacity()) std::erase_if(hooks, [](const auto& registered) { return !*registered; });
  autograd::HookHandle handle;
  handle.hook_ =
      hooks.emplace_back(std::make_shared<autograd::Hook>(autograd::GradScope::confined(std::move(hook), *this)));
  return handle;
}

autograd::HookHandle Tensor::register_post_accumulate_grad_hook(std::function<void(const Tensor&)> hook) const {
  detail::TensorImpl& impl = requiring_grad("register_post_accumulate_grad_hook", *this);
  if (impl.grad_fn)
    fail<AutogradError>("register_post_accumulate_grad_hook: only a leaf can have one, and {} made this",
                        impl.grad_fn->name());
  auto& hooks = impl.extras().accumulation_hooks;
  std::erase_if(hooks, [](const auto& registered) { return !*registered; });
  autograd::HookHandle handle;
  handle.accumulation_hook_ = hooks.emplace_back(std::make_shared<decltype(hook)>(std::move(hook)));
  return handle;
}

autograd::GradFn::GradFn(Node* node) {
  if (node != nullptr) node_ = {Ref(node).leak(), [](Node* held) { held->release(); }};
}

std::string autograd::GradFn::name() const { return node_ ? node_->name() : ""; }

std::vector<autograd::GradFn> autograd::GradFn::next_functions() const {
  std::vector<GradFn> next;
  if (node_)
    for (const Node::Input& input : node_->inputs()) next.push_back(GradFn(input.edge.node.get()));
  return next;
}

void eval(const Tensor& tensor) {
  if (Buffer& buffer = *example_of(tensor).buffer; !buffer.is_encoded()) fusion::evaluate(buffer);
}

void eval(const std::vector<Tensor>& tensors) {
  for (const Tensor& tensor : tensors) eval(tensor);
}

}  // namespace plait
