#pragma once

// NumPy's format for several arrays: a zip archive with a .npy file for each.

#include <memory>

#include <zip.h>

#include <plait/tensor_dict.hpp>

#include "io/npy.hpp"

namespace plait::io {

TensorDict read_npz(InputFile& file, Device device);
void write_npz(Replacement& file, const TensorDict& tensors, bool compress);

inline constexpr std::string_view kMemberSuffix = ".npy";

struct DiscardArchive {
  void operator()(zip_t* archive) const { zip_discard(archive); }
};
using Archive = std::unique_ptr<zip_t, DiscardArchive>;

}  // namespace plait::io
