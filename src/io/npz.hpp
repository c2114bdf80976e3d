#pragma once

// NumPy's format for several arrays: a zip archive with a .npy file for each.

#include <string_view>

#include <plait/tensor_dict.hpp>

#include "io/npy.hpp"

namespace plait::io {

TensorDict read_npz(InputFile& file, Device device);
void write_npz(Replacement& file, const TensorDict& tensors, bool compress);

inline constexpr std::string_view kMemberSuffix = ".npy";
/// The record that ends every archive, with each count at zero.
inline constexpr std::string_view kEmptyArchive{"PK\5\6\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0", 22};

}  // namespace plait::io
