// The input is the name of a device.

#include <algorithm>

#include <plait/device.hpp>

#include "fuzz/target.hpp"

namespace plait::fuzz {
namespace {

bool is_plain_index(std::string_view digits) {
  constexpr std::string_view kLargest = "2147483647";
  if (digits.empty() || digits.find_first_not_of("0123456789") != std::string_view::npos) return false;
  if (digits[0] == '0') return digits.size() == 1;
  return digits.size() < kLargest.size() || (digits.size() == kLargest.size() && digits <= kLargest);
}

/// How the device that `name` stands for is printed.
std::optional<std::string> printed_form(std::string_view name) {
  if (name == "cpu" || name == "cpu:0") return "cpu";
  for (const std::string kind : {"cuda", "opencl"}) {
    if (name == kind) return kind + ":0";
    if (name.starts_with(kind + ':') && is_plain_index(name.substr(kind.size() + 1))) return std::string(name);
  }
  return std::nullopt;
}

bool check_device(std::string_view input) {
  const auto device = unless_refused<DeviceError>([&] { return Device(input); });
  // What "gpu" stands for depends on the machine.
  if (input != "gpu") require(device.has_value() == printed_form(input).has_value(), "just the stated names are taken");
  if (!device) return false;
  require(input == "gpu" || to_string(*device) == printed_form(input), "a name gives its own device");
  require(Device(to_string(*device)) == *device, "a printed device is read back");
  return true;
}

}  // namespace

Target device_target() {
  return {"device",
          check_device,
          {"cpu", "cpu:0", "cuda", "cuda:1", "opencl", "opencl:2147483647"},
          {"cpu", "gpu", "cuda", "opencl", "metal", "mps", ":", "-0", "+1", "2147483648", "4294967296"}};
}

}  // namespace plait::fuzz
