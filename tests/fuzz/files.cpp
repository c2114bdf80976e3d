#include "fuzz/files.hpp"

#include <algorithm>
#include <fstream>
#include <iterator>

#include <plait/plait.hpp>

#include "backends/gpu/scratch_folder.hpp"

namespace plait::fuzz {

std::filesystem::path scratch_path(const char* name) {
  static const gpu::test::ScratchFolder folder;
  return folder.path() / name;
}

std::filesystem::path file_holding(const char* name, std::string_view contents) {
  std::filesystem::path path = scratch_path(name);
  std::ofstream(path, std::ios::binary) << contents;
  return path;
}

std::string contents_of(const std::filesystem::path& path) {
  std::ifstream file(path, std::ios::binary);
  return {std::istreambuf_iterator<char>(file), {}};
}

std::string little_endian(std::uint64_t number, int width) {
  std::string bytes;
  for (int i = 0; i < width; ++i, number >>= 8) bytes += static_cast<char>(number);
  return bytes;
}

TensorDict sample_tensors() {
  TensorDict tensors{{"scalar", tensor(1.5)}, {"no/elements", zeros({2, 0, 3})}, {"é", arange(6).view({2, 3}).t()}};
  for (const DType dtype : {bool_, int8, int16, int32, uint8, uint16, uint32, uint64, float16, float64})
    tensors.set(to_string(dtype), arange(3).to(dtype));
  return tensors;
}

std::string bytes_of(const Tensor& tensor) {
  if (is_quantized(tensor)) return bytes_of(QuantizedTensor(tensor).blocks());
  if (tensor.numel() == 0) return {};
  const char* first = nullptr;
  const Tensor dense = tensor.contiguous();
  const auto look_as = [&]<class... T>(T... /*types*/) {
    ((first = dense.dtype() == dtype_of<T> ? reinterpret_cast<const char*>(dense.data<const T>()) : first), ...);
  };
  look_as(bool{}, std::int8_t{}, std::int16_t{}, std::int32_t{}, std::int64_t{}, std::uint8_t{}, std::uint16_t{},
          std::uint32_t{}, std::uint64_t{}, Float16{}, BFloat16{}, float{}, double{}, Float8<float8_e4m3fn>{},
          Float8<float8_e5m2>{}, Float8<float8_e4m3fnuz>{}, Float8<float8_e5m2fnuz>{});
  return {first, static_cast<std::size_t>(dense.numel() * dense.element_size())};
}

bool holds_elements(const Tensor& tensor, std::string elements) {
  if (tensor.dtype() == bool_)
    for (char& byte : elements) byte = static_cast<char>(byte != 0);
  return bytes_of(tensor) == elements;
}

bool are_same(const Tensor& a, const Tensor& b) {
  return a.dtype() == b.dtype() && a.shape() == b.shape() && bytes_of(a) == bytes_of(b);
}

bool are_same(const TensorDict& a, const TensorDict& b) {
  return std::ranges::equal(
      a, b, [](const auto& x, const auto& y) { return x.first == y.first && are_same(x.second, y.second); });
}

}  // namespace plait::fuzz
