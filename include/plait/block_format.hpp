#pragma once

#include <cstdint>
#include <string>

#include <plait/detail/export.hpp>

namespace plait {

/// How the rows of a quantised tensor are stored. More may be added at the end.
enum class BlockFormat : std::uint8_t { q4_0, q4_1, q5_0, q5_1, q8_0, q2_k, q3_k, q4_k, q5_k, q6_k, iq4_nl };

/// GGUF's name for it, such as "Q4_0".
[[nodiscard]] PLAIT_API std::string to_string(BlockFormat format);

}  // namespace plait
