#pragma once

// Quantities as a table shows them.

#include <cstdint>
#include <string>
#include <string_view>

namespace plait::diagnostics {

/// As `1.50 MiB`.
std::string format_bytes(std::int64_t bytes);
/// As `1.500ms`. `unit` is `s`, `ms`, `us`, or empty for the one that suits.
std::string format_time(double microseconds, std::string_view unit);

}  // namespace plait::diagnostics
