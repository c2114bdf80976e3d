#pragma once

#include <cstddef>
#include <cstdint>
#include <iosfwd>
#include <string>
#include <string_view>
#include <vector>

#include <plait/detail/export.hpp>

namespace plait {

/// The kinds of device. A tensor on `meta` has a shape and a dtype but no elements: operations on it compute nothing,
/// and reading it throws DeviceError.
enum class DeviceType : std::uint8_t { cpu, cuda, opencl, meta };

/// Where a tensor's elements lie, and where operations on it run.
class PLAIT_API Device {
 public:
  /// The CPU.
  constexpr Device() noexcept = default;
  /// Device number `index` of a kind. Whether it is present shows when it is first used.
  constexpr explicit Device(DeviceType type, int index = 0) noexcept : type_(type), index_(index) {}
  /// From a name: `"cpu[:0]"`, `"cuda[:N]"`, `"opencl[:N]"`, `"meta"`, or `"gpu"` for the best one present. Throws
  /// DeviceError for any other.
  Device(std::string_view name);
  Device(const char* name) : Device(std::string_view(name)) {}
  Device(const std::string& name) : Device(std::string_view(name)) {}

  Device(std::nullptr_t) = delete;

  /// The kind of device, and its number among those of that kind.
  [[nodiscard]] constexpr DeviceType type() const noexcept { return type_; }
  [[nodiscard]] constexpr int index() const noexcept { return index_; }
  /// Whether the kind is `DeviceType::cpu`.
  [[nodiscard]] constexpr bool is_cpu() const noexcept { return type_ == DeviceType::cpu; }
  /// Whether the kind is `DeviceType::meta`.
  [[nodiscard]] constexpr bool is_meta() const noexcept { return type_ == DeviceType::meta; }

  friend constexpr bool operator==(Device, Device) noexcept = default;

 private:
  DeviceType type_ = DeviceType::cpu;
  int index_ = 0;
};

/// Every device that can compute, the CPU first.
[[nodiscard]] PLAIT_API std::vector<Device> devices();

/// The hardware behind `device`, as in `NVIDIA H100 80GB HBM3`, or the SIMD target of the CPU, as in `AVX2`.
[[nodiscard]] PLAIT_API std::string device_name(Device device);

/// Waits for the work that `device` has been given. Throws IndexError if the calling thread has given it a bad index,
/// and nothing has been thrown for that yet.
PLAIT_API void synchronize(Device device);

namespace cuda {
/// Whether there is a CUDA device that can be used.
[[nodiscard]] PLAIT_API bool is_available();
}  // namespace cuda

/// The device's name, as in `cpu` or `cuda:0`.
[[nodiscard]] PLAIT_API std::string to_string(Device device);
PLAIT_API std::ostream& operator<<(std::ostream& out, Device device);

}  // namespace plait
