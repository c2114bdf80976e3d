#pragma once

#include <string>

// NVIDIA's run-time compiler, which needs no GPU. Each throws DeviceError if it is missing.
namespace plait::cuda {

/// The compiler's version and the options that `compile` gives it.
std::string compiler_identity();

/// Empty if the compiler can serve `architecture`.
std::string why_too_old(int architecture);

/// Machine code for `architecture`, such as 90 for sm_90, or PTX if the compiler is older than that architecture.
/// Throws DeviceError, with the compiler's log, if the source does not compile.
std::string compile(const std::string& source, int architecture);

}  // namespace plait::cuda
