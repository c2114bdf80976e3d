#pragma once

// NumPy's format for several arrays: a zip archive with a .npy file for each.

#include <string_view>

#include <plait/tensor_dict.hpp>

#include "io/npy.hpp"

namespace plait::io {

class ZipReader;

TensorDict read_npz(const ZipReader& archive, const LoadOptions& options);
void write_npz(Output& file, const TensorDict& tensors, bool compress);

inline constexpr std::string_view kMemberSuffix = ".npy";
/// The record that ends every archive, with each count at zero.
inline constexpr std::string_view kEmptyArchive{"PK\5\6\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0", 22};

}  // namespace plait::io
