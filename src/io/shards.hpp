#pragma once

// Tensors in several files of one folder, as Hugging Face stores large models. An index, in JSON, has a `weight_map`
// from each name to its file.

#include <plait/files.hpp>

#include "io/input.hpp"

namespace plait::io {

/// `index` is the contents of the file at `path`.
TensorDict read_shards(Input& index, const std::filesystem::path& path, const LoadOptions& options);
/// By the folder's index, or if it has none from all its .safetensors files.
TensorDict read_folder(const std::filesystem::path& folder, const LoadOptions& options);

}  // namespace plait::io
