#pragma once

#include <filesystem>
#include <string>

namespace hub {

/// Writes the whole file at `url` to `path`, and tries again after a fault that may pass. `token`, unless empty, goes
/// to that host alone. Returns the commit that the hub names, or nothing. Throws std::runtime_error.
std::string download(const std::string& url, const std::string& token, const std::filesystem::path& path);

}  // namespace hub
