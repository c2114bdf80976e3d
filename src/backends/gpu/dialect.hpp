#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace plait::gpu {

/// The threads in a block of every kernel: the most that all desktop GPUs allow.
inline constexpr int kThreads = 256;

enum class Dialect : std::uint8_t { cuda, opencl };

/// Kernels are written once, in the C that the dialects share, over a few names that each dialect defines. This puts
/// those definitions in front of `portable`.
std::string translate(std::string_view portable, Dialect dialect);

inline bool uses_float64(std::string_view portable) { return portable.find("f64") != std::string_view::npos; }

}  // namespace plait::gpu
