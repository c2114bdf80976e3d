#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace plait::gpu {

/// The threads in a block, where the device and the kernel allow as many. Otherwise it is a smaller power of two.
inline constexpr int kMostThreads = 256;

enum class Dialect : std::uint8_t { cuda, opencl };

/// Kernels are written once, in the C that the dialects share, over a few names that each dialect defines. This puts
/// those definitions in front of `portable`.
std::string translate(std::string_view portable, Dialect dialect, int threads);

inline bool uses_float64(std::string_view portable) { return portable.find("f64") != std::string_view::npos; }

}  // namespace plait::gpu
