// A checkpoint records its graph as usual. Its nodes hold placeholders for their saved values, and the first that is
// needed runs the function again, which fills them all in the order in which they were saved.

#include "differentiation/recompute.hpp"

#include <algorithm>
#include <list>
#include <mutex>

#include <plait/amp.hpp>

#include "autograd/function.hpp"
#include "autograd/grad_scope.hpp"
#include "autograd/packing.hpp"
#include "primitives/common.hpp"

namespace plait::autograd {
namespace {

/// A transform's levels end when it returns, and a second run could not enter them again.
bool is_inside_transform() {
  return VmapLevel::innermost() != nullptr || GradScope::is_any_open() || ForwardLevel::is_any_open();
}

/// What decides a function's results besides its arguments, as it is when this is made.
class Conditions {
 public:
  explicit Conditions(CheckpointOptions options) {
    if (options.preserve_rng_state) stream_ = default_generator().get_state();
    for (const DeviceType type : {DeviceType::cpu, DeviceType::cuda, DeviceType::opencl, DeviceType::meta})
      autocast_.emplace_back(Device(type),
                             AutocastOptions{get_autocast_dtype(Device(type)), is_autocast_enabled(Device(type))});
  }

  /// Calls `work` under them, recording, and puts the present ones back.
  void replay(const std::function<void()>& work) const {
    const WithModes modes({});
    const VmapLevel::Outside unbatched(0);
    const DefaultDevice device(device_);
    std::list<Autocast> casts;
    for (const auto& [type, options] : autocast_) casts.emplace_back(type, options);
    const auto resume = [](const Generator::State* state) { default_generator().set_state(*state); };
    const Generator::State now = default_generator().get_state();
    const std::unique_ptr<const Generator::State, decltype(resume)> at_exit(stream_ ? &now : nullptr, resume);
    if (stream_) default_generator().set_state(*stream_);
    work();
  }

 private:
  std::optional<Generator::State> stream_;
  std::vector<std::pair<Device, AutocastOptions>> autocast_;
  Device device_ = get_default_device();
};

/// A tensor that must not change until it is used.
struct Unchanged {
  Unchanged() = default;
  explicit Unchanged(Tensor x) : tensor(std::move(x)), storage(example_of(tensor).buffer), version(storage->version) {}

  Tensor checked(const char* operation) const {
    if (example_of(tensor).buffer != storage || storage->version != version) fail_overwritten(operation, tensor);
    return tensor;
  }

  Tensor tensor;
  Ref<Buffer> storage;
  std::uint64_t version = 0;
};

class Recomputation;

class Placeholder final : public Packed {
 public:
  Placeholder(std::shared_ptr<Recomputation> source, std::size_t place, In value)
      : source_(std::move(source)), place_(place), value_(value.detach()) {}

  Tensor unpack() override;
  void forget() override;

  void fill(Unchanged value) {
    const std::lock_guard lock(mutex_);
    std::swap(value_, value);
  }

 private:
  std::shared_ptr<Recomputation> source_;
  std::size_t place_;
  SpinLock mutex_;
  Unchanged value_;
};

/// What a run saved at one place.
struct Saving {
  Saving(In value, const char* operation)
      : operation(operation), shape(value.shape()), dtype(value.dtype()), device(value.device()) {}

  bool is_like(const Saving& other) const {
    return std::string_view(operation) == other.operation && shape == other.shape && dtype == other.dtype &&
           device == other.device;
  }

  const char* operation;
  Shape shape;
  DType dtype;
  Device device;
  std::weak_ptr<Placeholder> holder;
};

/// Notes what the second run saves.
struct SecondRun final : Packer {
  std::shared_ptr<Packed> pack(In value, const char* operation) override {
    savings.emplace_back(value, operation);
    values.emplace_back(value.detach());
    return nullptr;
  }

  std::vector<Saving> savings;
  std::vector<Unchanged> values;
};

class Recomputation final : public Packer, public std::enable_shared_from_this<Recomputation> {
 public:
  Recomputation(const std::vector<Tensor>& inputs, std::function<void(const std::vector<Tensor>&)> again,
                CheckpointOptions options)
      : again_(std::move(again)), conditions_(options) {
    for (In x : inputs) {
      Input& input = inputs_.emplace_back();
      if (!x.defined()) continue;
      input.first_place = std::ranges::find_if(inputs, [&](In other) { return other.is_same(x); }) - inputs.begin();
      if (input.first_place + 1 < inputs_.size()) continue;
      input.requires_grad = x.requires_grad();
      // An outer checkpoint, or hooks, keep the inputs as they keep any saved value.
      if (current != nullptr && x.numel() > 0 && !(x.is_leaf() && x.requires_grad()))
        input.packed = current->pack(x, "checkpoint");
      if (!input.packed) input.plain = Unchanged(x);
    }
  }

  std::shared_ptr<Packed> pack(In value, const char* operation) override {
    if (!is_first_run_) return nullptr;
    auto holder = std::make_shared<Placeholder>(shared_from_this(), savings_.size(), value);
    savings_.emplace_back(value, operation).holder = holder;
    return holder;
  }

  /// Until now the values were kept, for any backward pass within the function.
  void end_first_run() {
    is_first_run_ = false;
    for (const Saving& saving : savings_)
      if (const auto holder = saving.holder.lock()) holder->fill({});
  }

  bool is_first_run() const { return is_first_run_; }
  const char* operation_at(std::size_t place) const { return savings_[place].operation; }

  /// Fills every placeholder, and returns the value of one. No lock is held, since the function is a user's.
  Unchanged run_again(std::size_t wanted) const {
    const std::vector<Tensor> inputs = kept_inputs();
    const auto second = std::make_shared<SecondRun>();
    conditions_.replay([&] {
      const WithPacker noting(second);
      again_(inputs);
    });
    check_same_savings(second->savings);
    for (std::size_t i = 0; i < savings_.size(); ++i)
      if (const auto holder = savings_[i].holder.lock()) holder->fill(second->values[i]);
    return second->values[wanted];
  }

 private:
  struct Input {
    /// Of the same tensor, since a function may ask whether two of its arguments are one.
    std::size_t first_place = SIZE_MAX;
    bool requires_grad = false;
    Unchanged plain;
    std::shared_ptr<Packed> packed;
  };

  std::vector<Tensor> kept_inputs() const {
    std::vector<Tensor> kept;
    for (const Input& input : inputs_) {
      Tensor x = input.first_place < kept.size() ? kept[input.first_place] : Tensor();
      if (input.plain.tensor.defined()) x = input.plain.checked("checkpoint");
      if (input.packed) {
        x = input.packed->unpack().detach().requires_grad_(input.requires_grad);
        input.packed->forget();
      }
      kept.push_back(std::move(x));
    }
    return kept;
  }

  void check_same_savings(const std::vector<Saving>& found) const {
    constexpr const char* kCure = "the function must do the same each time that it is called";
    for (std::size_t i = 0; i < std::min(found.size(), savings_.size()); ++i)
      if (const Saving& was = savings_[i], &is = found[i]; !is.is_like(was))
        fail<AutogradError>(
            "checkpoint: {} saved a {} tensor of shape {} on {}, and when run again {} a {} one of "
            "shape {} on {}; {}",
            was.operation, was.dtype, was.shape, was.device, is.operation, is.dtype, is.shape, is.device, kCure);
    if (found.size() != savings_.size())
      fail<AutogradError>("checkpoint: {} tensors were saved, and when run again {}; {}", savings_.size(), found.size(),
                          kCure);
  }

  std::function<void(const std::vector<Tensor>&)> again_;
  Conditions conditions_;
  std::vector<Input> inputs_;
  std::vector<Saving> savings_;
  bool is_first_run_ = true;
};

Tensor Placeholder::unpack() {
  std::unique_lock lock(mutex_);
  const Unchanged kept = value_;
  lock.unlock();
  return (kept.tensor.defined() ? kept : source_->run_again(place_)).checked(source_->operation_at(place_));
}

void Placeholder::forget() {
  if (!source_->is_first_run()) fill({});
}

struct Reentry {
  ListMap again;
  Conditions conditions;
};

std::vector<Tensor> reenter(Context& context, const std::vector<Tensor>& gradients) {
  if (is_in_pass_with_targets())
    fail<AutogradError>("checkpoint: grad, and backward with inputs, need use_reentrant=False");
  const Reentry& reentry = *std::any_cast<const std::shared_ptr<Reentry>&>(context.saved_data.at("reentry"));
  std::vector<Tensor> inputs, outputs, roots;
  for (In x : context.saved_tensors())
    inputs.push_back(x.detach().requires_grad_(context.needs_input_grad(inputs.size())));
  reentry.conditions.replay([&] { outputs = reentry.again(inputs); });
  if (outputs.size() != gradients.size())
    fail<AutogradError>("checkpoint: the function gave {} tensors, and when run again {}", gradients.size(),
                        outputs.size());
  PassOptions options;
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    if (!outputs[i].requires_grad()) continue;
    roots.push_back(outputs[i]);
    options.grad_tensors.push_back(gradients[i]);
  }
  if (roots.empty()) fail<AutogradError>("checkpoint: none of the function's results requires a gradient");
  backward(roots, options);
  for (Tensor& x : inputs) x = x.grad();
  return inputs;
}

}  // namespace

std::vector<Tensor> run_reentrant(const std::vector<Tensor>& inputs, const ListMap& first, ListMap again,
                                  CheckpointOptions options) {
  if (is_inside_transform()) return first(inputs);
  const auto forward = [&](Context& context) {
    context.saved_data["reentry"] = std::make_shared<Reentry>(Reentry{std::move(again), Conditions(options)});
    context.save_for_backward(inputs);
    return first(inputs);
  };
  return detail::ListFunction::call("checkpoint", inputs, forward, reenter, nullptr);
}

}  // namespace plait::autograd

void plait::detail::run_checkpointed(const std::vector<Tensor>& inputs, const std::function<void()>& first,
                                     std::function<void(const std::vector<Tensor>&)> again,
                                     autograd::CheckpointOptions options) {
  if (!is_grad_enabled() || autograd::is_inside_transform()) return first();
  const auto recomputation = std::make_shared<autograd::Recomputation>(inputs, std::move(again), options);
  {
    const autograd::WithPacker placeholders(recomputation);
    first();
  }
  recomputation->end_first_run();
}
