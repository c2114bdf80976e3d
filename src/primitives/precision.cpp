#include "primitives/precision.hpp"

#include <array>

#include <plait/amp.hpp>

#include "core/fail.hpp"

namespace plait {
namespace {

using LowerDTypes = std::array<DType, 8 * sizeof(Modes::autocast)>;

/// For each type of device.
constinit thread_local LowerDTypes lower_dtypes = [] {
  LowerDTypes dtypes{};
  dtypes.fill(float16);
  dtypes[static_cast<std::size_t>(DeviceType::cpu)] = bfloat16;
  return dtypes;
}();

DType& lower_dtype(Device device) { return lower_dtypes[static_cast<std::size_t>(device.type())]; }
unsigned type_bit(Device device) { return 1U << static_cast<unsigned>(device.type()); }

}  // namespace

bool is_autocast_enabled(Device device) noexcept { return (detail::modes.autocast & type_bit(device)) != 0; }

void set_autocast_enabled(Device device, bool enabled) noexcept {
  detail::modes.autocast = (detail::modes.autocast & ~type_bit(device)) | (enabled ? type_bit(device) : 0);
}

DType get_autocast_dtype(Device device) noexcept { return lower_dtype(device); }

void set_autocast_dtype(Device device, DType dtype) {
  if (!is_floating_point(dtype)) fail<TypeError>("autocast: the dtype must be floating, not {}", dtype);
  lower_dtype(device) = dtype;
}

Autocast::Autocast(Device device, const AutocastOptions& options)
    : device_(device), dtype_before_(get_autocast_dtype(device)), was_enabled_(is_autocast_enabled(device)) {
  if (options.dtype) set_autocast_dtype(device, *options.dtype);
  set_autocast_enabled(device, options.enabled);
}

Autocast::~Autocast() {
  lower_dtype(device_) = dtype_before_;
  set_autocast_enabled(device_, was_enabled_);
}

Precision Autocaster::precision_for(const Tensor& x) const {
  if (!x.is_floating_point() || x.dtype() == float64 || (device_types_ & type_bit(x.device())) == 0)
    return Precision::unchanged;
  return x.device().is_cpu() ? policy_.cpu : policy_.gpu;
}

void Autocaster::note(const Tensor& x) {
  if (x.defined() && precision_for(x) == Precision::common)
    common_ = promote_types(common_.value_or(x.dtype()), x.dtype());
}

void Autocaster::note(const Operand& x) {
  if (x.tensor() != nullptr) note(*x.tensor());
}

DType Autocaster::dtype_for(const Tensor& x) const {
  switch (precision_for(x)) {
    case Precision::lower: return lower_dtype(x.device());
    case Precision::single: return float32;
    case Precision::common: return common_.value_or(x.dtype());
    case Precision::unchanged: break;
  }
  return x.dtype();
}

// Nothing is kept between calls, so a weight that has been written to is never stale.
Tensor Autocaster::operator()(const Tensor& x) const { return x.defined() ? x.to(dtype_for(x)) : x; }

}  // namespace plait
