#pragma once

#include <filesystem>
#include <string>

namespace hub {

/// The file `name` of `model`, which is a folder or a name on Hugging Face. From there it is fetched once, into the
/// user's cache folder. Throws std::runtime_error if that fails.
[[nodiscard]] std::filesystem::path find(const std::string& model, const std::string& name);

}  // namespace hub
