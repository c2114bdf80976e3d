#include "diagnostics/units.hpp"

#include <cmath>

#include <fmt/format.h>

namespace plait::diagnostics {

std::string format_bytes(std::int64_t bytes) {
  auto amount = static_cast<double>(bytes);
  const char* unit = nullptr;
  for (const char* larger : {"KiB", "MiB", "GiB", "TiB"}) {
    if (std::abs(amount) < 1024) break;
    amount /= 1024;
    unit = larger;
  }
  return unit != nullptr ? fmt::format("{:.2f} {}", amount, unit) : fmt::format("{} B", bytes);
}

std::string format_time(double microseconds, std::string_view unit) {
  if (unit.empty()) unit = microseconds >= 1e6 ? "s" : microseconds >= 1e3 ? "ms" : "us";
  return fmt::format("{:.3f}{}", microseconds / (unit == "s" ? 1e6 : unit == "ms" ? 1e3 : 1), unit);
}

}  // namespace plait::diagnostics
