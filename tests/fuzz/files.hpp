#pragma once

// What the targets for files share.

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>

#include <plait/files.hpp>

namespace plait::fuzz {

/// A path in a folder that lasts as long as the process.
std::filesystem::path scratch_path(const char* name);
std::filesystem::path file_holding(const char* name, std::string_view contents);
std::string contents_of(const std::filesystem::path& path);

std::string little_endian(std::uint64_t number, int width);

/// Small tensors of every rank up to three, of each dtype that NumPy has, and in Fortran order.
TensorDict sample_tensors();

/// The elements, or the blocks of a quantised tensor, in row-major order.
std::string bytes_of(const Tensor& tensor);
/// Whether `tensor` is what little-endian elements in row-major order stand for.
bool holds_elements(const Tensor& tensor, std::string elements);
bool are_same(const Tensor& a, const Tensor& b);
bool are_same(const TensorDict& a, const TensorDict& b);

}  // namespace plait::fuzz
