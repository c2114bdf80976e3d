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
    const auto& [shape, dtype, strides, is_lasting] = results[i];
    if (operation_ != nullptr) check_shape(operation_, shape);
    const int64_t count = numel(shape);
    if (count >= kSmallElements) backend_for(device_, static_cast<double>(count));
    Array& array = made_[i] =
        Array(is_lasting && device_.is_cpu() ? Buffer::lasting(dtype, count) : Buffer::allocate(dtype, count, device_),
              shape);
    if (!strides.empty()) array.layout.strides = strides;
    return array.buffer->memory();
  }

 private:
  Device device_;
  Array* made_;
  const char* operation_;
};

}  // namespace

ir::Operand operand_of(const Array& x) {
  Buffer& buffer = *x.buffer;
  return {&x.layout, x.dtype(), buffer.memory(), buffer.exports == 0 ? &buffer.packed : nullptr};
}

ir::Operand Offer::prepare(std::size_t i, const Array& x, Array& copy) {
  const auto [form, needed] = kernel_.needs[i];
  const DType dtype = form == ir::Need::Form::converted ? needed : x.dtype();
  const auto fits = [&, form = form](const Array& input) {
    return form == ir::Need::Form::any || (dtype == input.dtype() && input.layout.is_contiguous());
  };
  const bool fits_as_given = fits(x);
  if (!fits_as_given) copy = fusion::in_any_order(x);
  if (!fits_as_given && !fits(copy)) copy = fusion::cast(copy, dtype);
  const Array& input = fits_as_given ? x : copy;
  fusion::evaluate(*input.buffer);
  return operand_of(input);
}

Array Offer::defer(const char* name, std::span<const Array* const> inputs, std::unique_ptr<fusion::Producer> producer,
                   const ir::Result& planned, Work work) const {
  std::optional<fusion::Observation> observation;
  if (fusion::awaits_observation()) [[unlikely]]
    observation.emplace(work.operation != nullptr ? work.operation : name, inputs);
  producer->kernel = kernel_;
  producer->elements = std::max(work.elements, static_cast<double>(largest_input_));
  Array result = fusion::produce(std::move(producer), inputs, planned);
  if (observation) observation->finish({&result, 1});
  return result;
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
