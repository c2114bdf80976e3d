#include "primitives/kernels/call.hpp"

#include <vector>

#include "core/limits.hpp"
#include "fusion/fusion.hpp"
#include "fusion/observation.hpp"
#include "fusion/pinned.hpp"

namespace plait::kernels {
namespace {

class ArrayLaunch final : public ir::Launch {
 public:
  ArrayLaunch(Device device, Array* made, const char* operation)
      : device_(device), made_(made), operation_(operation) {}

  void* allocate(std::size_t i) override {
    const auto& [shape, dtype, strides] = results[i];
    if (operation_ != nullptr) check_shape(operation_, shape);
    const int64_t count = numel(shape);
    if (count >= kSmallElements) backend_for(device_, static_cast<double>(count));
    Array& array = made_[i] = Array(Buffer::allocate(dtype, count, device_), shape);
    if (!strides.empty()) array.layout.strides = strides;
    return array.buffer->memory();
  }

 private:
  Device device_;
  Array* made_;
  const char* operation_;
};

}  // namespace

ir::Operand Offer::prepare(std::size_t i, const Array& x, Array& copy) {
  const auto [form, needed] = kernel_.needs[i];
  const DType dtype = form == ir::Need::Form::converted ? needed : x.dtype();
  const bool fits = form == ir::Need::Form::any || (dtype == x.dtype() && x.layout.is_contiguous());
  if (!fits) copy = fusion::cast(x, dtype);
  const Array& input = fits ? x : copy;
  fusion::evaluate(*input.buffer);
  return {&input.layout, dtype, input.buffer->memory()};
}

bool Offer::launch(const char* name, std::span<const Array* const> inputs, const void* descriptor,
                   std::span<ir::Result> planned, Array* made, Work work) const {
  if (fusion::awaits_observation()) [[unlikely]] {
    fusion::Observation observation(work.operation != nullptr ? work.operation : name, inputs);
    const bool has_run = launch(name, inputs, descriptor, planned, made, work);
    has_run ? observation.finish({made, planned.size()}) : observation.mark_idle();
    return has_run;
  }
  backend_for(device_, std::max(work.elements, static_cast<double>(largest_input_)));
  ArrayLaunch launch(device_, made, work.operation);
  launch.context = kernel_.context;
  launch.results = planned;
  if (device_.is_cpu()) return kernel_.run(descriptor, launch);
  return fusion::making_room(device_, [&] {
    std::vector copy(planned.begin(), planned.end());  // a failed attempt may have changed them
    launch.results = copy;
    return kernel_.run(descriptor, launch);
  });
}

}  // namespace plait::kernels
