#pragma once

// Asking a backend for a kernel, and running it on arrays. If the backend declines, nothing is evaluated or allocated.

#include <optional>

#include "array/array.hpp"
#include "backends/registry.hpp"
#include "core/fail.hpp"
#include "fusion/producer.hpp"
#include "ir/kernel.hpp"

namespace plait::kernels {

/// A product does about this many multiplications in the time that other work takes for an element.
inline constexpr double kMultiplicationsPerElement = 16;

struct Work {
  /// What it is worth in elements, if that is more than any input or result has.
  double elements = 0;
  /// Names the error for a result that is too large. Null if none can be.
  const char* operation = nullptr;
};

/// The part of a KernelCall that is the same for all descriptors.
class Offer {
 public:
  explicit operator bool() const { return static_cast<bool>(kernel_); }
  std::uint8_t fed_by() const { return kernel_.fed_by; }

 protected:
  /// Fills `x`, or a `copy` of it if the kernel needs input `i` in another form.
  ir::Operand prepare(std::size_t i, const Array& x, Array& copy);
  /// `name` and `inputs` are for the profiler and anomaly mode.
  bool launch(const char* name, std::span<const Array* const> inputs, const void* descriptor,
              std::span<ir::Result> planned, Array* made, Work work) const;

  /// The result of `producer`, whose `inputs` have been prepared.
  Array defer(const char* name, std::span<const Array* const> inputs, std::unique_ptr<fusion::Producer> producer,
              const ir::Result& planned, Work work) const;

  ir::Kernel kernel_;
  Device device_;
  int64_t largest_input_ = 0;
};

ir::Operand operand_of(const Array& x);

/// Its inputs are the first of the descriptor's.
template <class Descriptor>
struct PendingKernel final : fusion::Producer {
  explicit PendingKernel(const Descriptor& descriptor) : descriptor(descriptor) {}

  ir::Request describe(std::span<const Array* const> inputs) override {
    for (std::size_t i = 0; i < inputs.size(); ++i) descriptor.*Descriptor::kInputs[i] = operand_of(*inputs[i]);
    return ir::Request(descriptor);
  }

  Descriptor descriptor;
};

/// A backend's answer to a descriptor; false if it declined.
template <class Descriptor>
class KernelCall : public Offer {
  static constexpr std::size_t kCount = Descriptor::kInputs.size();
  static_assert(kCount <= ir::kMostInputs);

 public:
  /// `inputs` go with `kInputs`, and must outlive this. Any but the first may be null.
  KernelCall(Descriptor described, const std::array<const Array*, kCount>& inputs)
      : descriptor(std::move(described)), inputs_(inputs) {
    device_ = inputs[0]->device();
    for (std::size_t i = 0; i < kCount; ++i) {
      if (inputs[i] == nullptr) continue;
      const int64_t count = inputs[i]->numel();
      if (inputs[i]->device() != device_ || (count == 0 && !requires { Descriptor::kTakesEmpty; })) return;
      largest_input_ = std::max(largest_input_, count);
      descriptor.*Descriptor::kInputs[i] = {&inputs[i]->layout, inputs[i]->dtype()};
    }
    kernel_ = backend_of(device_).kernel_for(ir::Request(descriptor));
  }

  /// Fills `made` with those of the `planned` results that the kernel makes. False if it was declined or failed.
  bool run(std::span<ir::Result> planned, Array* made, Work work = {}) {
    if (!kernel_) return false;
    std::array<Array, kCount> copies;
    for (std::size_t i = 0; i < kCount; ++i)
      if (inputs_[i] != nullptr) descriptor.*Descriptor::kInputs[i] = prepare(i, *inputs_[i], copies[i]);
    return launch(Descriptor::kName, inputs_, &descriptor, planned, made, work);
  }

  std::optional<Array> result(ir::Result planned, Work work = {}) {
    std::optional<Array> made(std::in_place);
    if (!run({&planned, 1}, &*made, work)) made.reset();
    return made;
  }

  /// As `result`, but a large one is left pending if the kernel takes an epilogue. Only the last inputs may be null.
  /// If it `is_fed`, the first may stay pending too.
  std::optional<Array> pending_result(ir::Result planned, Work work, bool is_fed = false) {
    if (work.operation != nullptr) check_shape(work.operation, planned.shape);
    if (!kernel_.takes_epilogue || !fusion::may_defer(numel(planned.shape), device_))
      return result(std::move(planned), work);
    std::array<Array, kCount> copies;
    InlineVector<const Array*, kCount> prepared;
    for (std::size_t i = 0; i < kCount && inputs_[i] != nullptr; ++i) {
      if (i > 0 || !is_fed) prepare(i, *inputs_[i], copies[i]);
      prepared.push_back(copies[i].buffer ? &copies[i] : inputs_[i]);
    }
    return defer(Descriptor::kName, prepared, std::make_unique<PendingKernel<Descriptor>>(descriptor), planned, work);
  }

  template <std::size_t N>
  std::optional<std::array<Array, N>> results(std::array<ir::Result, N> planned, Work work = {}) {
    std::optional<std::array<Array, N>> made(std::in_place);
    if (!run(planned, made->data(), work)) made.reset();
    return made;
  }

  Descriptor descriptor;

 private:
  std::array<const Array*, kCount> inputs_;
};

template <class Descriptor>
KernelCall<Descriptor> ask(Descriptor descriptor, const std::array<const Array*, Descriptor::kInputs.size()>& inputs) {
  return {std::move(descriptor), inputs};
}

[[noreturn]] inline void fail_declined(const char* operation) {
  fail<DeviceError>("{}: the device's backend has declined a part of work that it took", operation);
}

/// The result of a kernel that the backend is bound to give, having taken the whole work or its adjoint.
inline Array granted(const char* operation, std::optional<Array>&& result) {
  if (!result) fail_declined(operation);
  return std::move(*result);
}

}  // namespace plait::kernels
