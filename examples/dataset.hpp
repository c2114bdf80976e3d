#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

namespace dataset {

inline constexpr std::int64_t kSide = 28;
inline constexpr std::int64_t kPixels = kSide * kSide;
inline constexpr std::int64_t kClasses = 10;

/// At least one image: `kPixels` bytes and a label below `kClasses` for each.
struct Images {
  std::vector<std::uint8_t> pixels;
  std::vector<std::uint8_t> labels;
};

/// Reads the `"train"` or `"t10k"` part of Fashion-MNIST from its IDX files, gzipped or not. Throws
/// std::runtime_error, naming the file, if one is missing or unsound.
[[nodiscard]] Images read(const std::filesystem::path& folder, const std::string& part);

}  // namespace dataset
