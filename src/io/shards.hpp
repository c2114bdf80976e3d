#pragma once

// Tensors in several files of one folder, as Hugging Face stores large models. An index, in JSON, has a `weight_map`
// from each name to its file.

#include <plait/files.hpp>

#include "io/fault.hpp"
#include "io/input.hpp"

namespace plait::io {

/// Returns `work()`, and puts the shard's name before any cause that it throws.
template <class F>
auto on_shard(const std::string& name, const F& work) {
  try {
    return work();
  } catch (const Fault& fault) {
    fail<Fault>("shard '{}': {}", excerpt(name), fault.what());
  } catch (const std::system_error& error) {
    throw std::system_error(error.code(), fmt::format("shard '{}'", excerpt(name)));
  }
}

/// `index` is the contents of the file at `path`.
TensorDict read_shards(Input& index, const std::filesystem::path& path, const LoadOptions& options);
/// By the folder's index, or if it has none from all its .safetensors files.
TensorDict read_folder(const std::filesystem::path& folder, const LoadOptions& options);

}  // namespace plait::io
