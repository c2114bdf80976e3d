#pragma once

// Tensors in files. The suffix, in any letter case, gives the format: `.npy` holds one tensor, and `.npz` and
// `.safetensors` hold a dictionary of them. Nothing is pickled.
//
// A file that cannot be read or written, or is cut off or inconsistent, is a FileError. Asking a format for something
// that it does not hold is a ValueError, or for a dtype a TypeError.

#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <system_error>

#include <plait/tensor_dict.hpp>

namespace plait {

/// A FileError that the operating system reported, such as a missing file or a full disk.
class PLAIT_API FileSystemError : public FileError {
 public:
  FileSystemError(const std::string& message, std::error_code code) : FileError(message), code_(code) {}
  /// The system's error, which compares with `std::errc`.
  [[nodiscard]] std::error_code code() const noexcept { return code_; }

 private:
  std::error_code code_;
};

/// The formats that can be read and written. More may be added at the end.
enum class FileFormat : std::uint8_t { npy, npz, safetensors };

/// The format that the suffix names, if it names one.
[[nodiscard]] PLAIT_API std::optional<FileFormat> file_format(const std::filesystem::path& path);

/// Text that a `.safetensors` file keeps beside its tensors.
using Metadata = std::map<std::string, std::string>;

struct SaveOptions {
  /// For `.safetensors` only.
  Metadata metadata = {};
  /// For `.npz` only.
  bool compress = false;
};

struct LoadOptions {
  /// The default device unless told.
  std::optional<Device> device = {};
};

/// Writes the values of `tensor`, from any device, to a `.npy` file. The file is replaced in one step once the new one
/// is on the disk, so a save that fails loses nothing.
PLAIT_API void save(const Tensor& tensor, const std::filesystem::path& path, const SaveOptions& options = {});
/// Writes a dictionary to a `.npz` or `.safetensors` file, in the same way. Names are UTF-8.
PLAIT_API void save(const TensorDict& tensors, const std::filesystem::path& path, const SaveOptions& options = {});

/// The tensor of a `.npy` file, in memory of its own. One in Fortran order keeps those strides.
[[nodiscard]] PLAIT_API Tensor load(const std::filesystem::path& path, const LoadOptions& options = {});
/// The tensors of a `.npz` or `.safetensors` file, in the order in which it lists them.
[[nodiscard]] PLAIT_API TensorDict load_dict(const std::filesystem::path& path, const LoadOptions& options = {});
/// The metadata of a `.safetensors` file. It reads no tensor.
[[nodiscard]] PLAIT_API Metadata load_metadata(const std::filesystem::path& path);

}  // namespace plait
