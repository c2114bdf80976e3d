#pragma once

#include <filesystem>
#include <functional>
#include <string>

namespace hub {

/// Calls `reader` with the file `name` of `model`, which is a folder or a name on Hugging Face. From there it is
/// fetched into the cache of Hugging Face's own client, whose variables hold: HF_HOME, HF_TOKEN, HF_HUB_OFFLINE and the
/// like.
///
/// A file on which `reader` throws is not kept, and if it came from the cache it is fetched again. Throws
/// std::runtime_error if no file can be read.
void read(const std::string& model, const std::string& name,
          const std::function<void(const std::filesystem::path&)>& reader);

}  // namespace hub
