#include "core/names.hpp"

#include <cxxabi.h>

#include <cstdlib>
#include <memory>
#include <ostream>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <plait/device.hpp>
#include <plait/shape.hpp>

namespace plait {

std::string to_string(const Shape& shape) { return fmt::format("[{}]", fmt::join(shape.begin(), shape.end(), ", ")); }

std::string to_string(Device device) {
  if (device.is_cpu()) return "cpu";
  if (device.is_meta()) return "meta";
  if (device.type() > DeviceType::meta)
    return fmt::format("DeviceType({}):{}", static_cast<int>(device.type()), device.index());
  return fmt::format("{}:{}", device.type() == DeviceType::cuda ? "cuda" : "opencl", device.index());
}

std::ostream& operator<<(std::ostream& out, const Shape& shape) { return out << to_string(shape); }
std::ostream& operator<<(std::ostream& out, Device device) { return out << to_string(device); }

std::string detail::class_name(const std::type_info& type) {
  const std::unique_ptr<char, decltype(&std::free)> demangled(
      abi::__cxa_demangle(type.name(), nullptr, nullptr, nullptr), std::free);
  std::string name = demangled ? demangled.get() : type.name();
  name = name.substr(0, name.find('<'));
  return name.substr(name.rfind(':') + 1);
}

}  // namespace plait
