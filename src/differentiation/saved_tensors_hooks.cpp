#include <plait/saved_tensors.hpp>

#include "autograd/packing.hpp"
#include "fusion/pass.hpp"
#include "primitives/common.hpp"

namespace plait::autograd {
namespace {

using Unpack = std::function<Tensor(const std::any&)>;

/// Counts the tensors on a storage. Pending work that reads it would count too, so that is done first.
std::uint32_t settled_references(Buffer& storage) {
  fusion::evaluate(storage);
  fusion::settle_readers(storage);
  return storage.references();
}

class PackedByHook final : public Packed {
 public:
  PackedByHook(In value, const char* operation, const std::function<std::any(In)>& pack,
               std::shared_ptr<const Unpack> unpack)
      : unpack_(std::move(unpack)),
        operation_(operation),
        shape_(value.shape()),
        dtype_(value.dtype()),
        device_(value.device()) {
    const Ref<Buffer> storage = example_of(value).buffer;
    version_ = storage->version;
    const std::uint32_t references = settled_references(*storage);
    // A result that the hook keeps would keep its own node alive.
    kept_ = pack(value.is_leaf() && value.requires_grad() ? value : value.detach());
    if (settled_references(*storage) > references) shared_ = storage;
  }

  Tensor unpack() override {
    const Tensor value = [&] {
      const NoGrad guard;
      return (*unpack_)(kept_);
    }();
    if (!value.defined() || value.shape() != shape_)
      fail<AutogradError>("backward: {} saved a tensor of shape {}, and the unpack hook gave {}", operation_, shape_,
                          value.defined() ? to_string(value.shape()) : "none");
    if (example_of(value).buffer == shared_ && shared_->version != version_) fail_overwritten(operation_, value);
    return value.detach().to(device_, dtype_);
  }

 private:
  std::shared_ptr<const Unpack> unpack_;
  std::any kept_;
  const char* operation_;
  Shape shape_;
  DType dtype_;
  Device device_;
  /// The value's storage, if the hook kept that and not a copy.
  Ref<Buffer> shared_;
  std::uint64_t version_ = 0;
};

class HookPacker final : public Packer {
 public:
  HookPacker(std::function<std::any(In)> pack, Unpack unpack)
      : pack_(std::move(pack)), unpack_(std::make_shared<const Unpack>(std::move(unpack))) {
    if (!pack_ || !*unpack_) fail<ValueError>("SavedTensorsHooks: a function is empty");
  }

  std::shared_ptr<Packed> pack(In value, const char* operation) override {
    const WithPacker none(nullptr);
    const Unrecorded guard;
    return std::make_shared<PackedByHook>(value, operation, pack_, unpack_);
  }

 private:
  std::function<std::any(In)> pack_;
  std::shared_ptr<const Unpack> unpack_;
};

}  // namespace

SavedTensorsHooks::SavedTensorsHooks(std::function<std::any(In)> pack, Unpack unpack)
    : before_(Packer::install(std::make_shared<HookPacker>(std::move(pack), std::move(unpack)))) {}

SavedTensorsHooks::~SavedTensorsHooks() { Packer::install(std::move(before_)); }

SaveOnCpu::SaveOnCpu()
    : SavedTensorsHooks([](In value) { return value.to(Device()); },
                        [](const std::any& kept) { return std::any_cast<Tensor>(kept); }) {}

}  // namespace plait::autograd
