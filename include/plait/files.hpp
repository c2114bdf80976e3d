#pragma once

// Tensors in files. `.npy` holds one tensor, `.npz`, `.safetensors` and `.gguf` a dictionary of them, and PyTorch's
// `.pt` either. The suffix, in any letter case, gives the format. With any other suffix, or a stream, `save` writes
// `.pt` and `load` tells the format by the content. Loading runs no code.
//
// A file that cannot be read or written, or is cut off or inconsistent, is a FileError. Asking a format for something
// that it does not hold is a ValueError, or for a dtype a TypeError.

#include <cstdint>
#include <filesystem>
#include <functional>
#include <iosfwd>
#include <optional>
#include <string>
#include <system_error>
#include <vector>

#include <plait/metadata.hpp>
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
enum class FileFormat : std::uint8_t { npy, npz, safetensors, pt, gguf };

/// The format that the suffix names, if it names one.
[[nodiscard]] PLAIT_API std::optional<FileFormat> file_format(const std::filesystem::path& path);

struct SaveOptions {
  /// For `.gguf`, and if it is all text for `.safetensors`.
  Metadata metadata = {};
  /// For `.npz` only.
  bool compress = false;
  /// For a stream, or a path whose suffix names none.
  std::optional<FileFormat> format = {};
};

struct LoadOptions {
  /// Unless told, the tensors of a `.pt` file go to the devices that they were saved from, and others to the default
  /// one.
  std::optional<Device> device = {};
  /// Loads only these names of the outermost dictionary, whatever else the file holds. Each must be there.
  std::optional<std::vector<std::string>> names = {};
  /// Leaves the elements in the file until they are used. Writes to the tensors are private, and the file may be
  /// removed or replaced, as `save` does it, but must not be changed in place. A `.gguf` file is always mapped.
  bool mmap = false;
  /// Is given each storage, as a flat tensor on the CPU, and the device that it was saved from, such as "cuda:1".
  /// Returns it on the wanted device, or an undefined tensor to leave the choice to `device`.
  std::function<Tensor(const Tensor& storage, const std::string& location)> map_location = {};
};

/// Writes `tensor`, from any device, to a `.npy` or `.pt` file. The file is replaced in one step once the new one is on
/// the disk, so a save that fails loses nothing. A stream is written from where it stands.
PLAIT_API void save(const Tensor& tensor, const std::filesystem::path& path, const SaveOptions& options = {});
PLAIT_API void save(const Tensor& tensor, std::ostream& stream, const SaveOptions& options = {});
/// Writes a dictionary to a `.npz`, `.safetensors`, `.gguf` or `.pt` file, in the same way. Names are UTF-8.
PLAIT_API void save(const TensorDict& tensors, const std::filesystem::path& path, const SaveOptions& options = {});
PLAIT_API void save(const TensorDict& tensors, std::ostream& stream, const SaveOptions& options = {});

/// The tensor of a `.npy` or `.pt` file. One in Fortran order keeps those strides. A stream must be able to seek, and
/// is read from where it stands.
[[nodiscard]] PLAIT_API Tensor load(const std::filesystem::path& path, const LoadOptions& options = {});
[[nodiscard]] PLAIT_API Tensor load(std::istream& stream, const LoadOptions& options = {});
/// The tensors of a `.npz`, `.safetensors`, `.gguf` or `.pt` file, in the order in which it lists them; or those of the
/// shards that an index or a folder holds. `load_checkpoint` reads a `.pt` file with nested state.
[[nodiscard]] PLAIT_API TensorDict load_dict(const std::filesystem::path& path, const LoadOptions& options = {});
[[nodiscard]] PLAIT_API TensorDict load_dict(std::istream& stream, const LoadOptions& options = {});
/// The metadata of a `.safetensors` or `.gguf` file. It reads no tensor.
[[nodiscard]] PLAIT_API Metadata load_metadata(const std::filesystem::path& path);
[[nodiscard]] PLAIT_API Metadata load_metadata(std::istream& stream);

}  // namespace plait
