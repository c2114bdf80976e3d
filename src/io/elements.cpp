#include "io/elements.hpp"

#include <algorithm>
#include <cstring>

#include "autograd/tensor_impl.hpp"
#include "io/fault.hpp"

namespace plait::io {
namespace {

// Kernels rely on a bool being 0 or 1, while NumPy takes any other byte as true.
[[gnu::always_inline]] inline void normalise_bools(std::span<char> bytes) {
  for (char& byte : bytes) byte = static_cast<char>(byte != 0);
}

std::uint16_t swapped(std::uint16_t word) { return __builtin_bswap16(word); }
std::uint32_t swapped(std::uint32_t word) { return __builtin_bswap32(word); }
std::uint64_t swapped(std::uint64_t word) { return __builtin_bswap64(word); }

template <class Word>
[[gnu::always_inline]] inline void swap_bytes(std::span<char> bytes) {
  for (std::size_t i = 0; i < bytes.size(); i += sizeof(Word)) {
    Word word;
    std::memcpy(&word, &bytes[i], sizeof(Word));
    word = swapped(word);
    std::memcpy(&bytes[i], &word, sizeof(Word));
  }
}

#ifdef __x86_64__
template <auto decode>
[[gnu::target("avx2")]] void with_avx2(std::span<char> bytes) {
  decode(bytes);
}
#endif

// The oldest x86-64 has no byte shuffle, and without one swapping adds half to the time of reading. `target_clones`
// would choose while the library is being loaded, which crashes under ThreadSanitizer and libFuzzer.
template <auto decode>
Decoder fastest() {
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx2")) return with_avx2<decode>;
#endif
  return decode;
}

Decoder decoder_for(const Encoding& encoding) {
  if (encoding.dtype == bool_) return fastest<normalise_bools>();
  if (!encoding.is_big_endian) return nullptr;
  switch (element_size(encoding.dtype)) {
    case 2: return fastest<swap_bytes<std::uint16_t>>();
    case 4: return fastest<swap_bytes<std::uint32_t>>();
    case 8: return fastest<swap_bytes<std::uint64_t>>();
    default: return nullptr;
  }
}

/// The largest block of at most `most` elements that starts at row-major place `first`, where the last block ended.
Layout block_at(const Layout& whole, int64_t first, int64_t most) {
  Layout block = whole;
  int64_t count = 1;
  bool is_full = false;
  for (std::size_t d = whole.rank(); d-- > 0;) {
    const int64_t index = first % whole.shape[d];
    first /= whole.shape[d];
    block.offset += index * whole.strides[d];
    block.shape[d] = is_full ? 1 : std::min(whole.shape[d] - index, most / count);
    count *= block.shape[d];
    is_full |= block.shape[d] < whole.shape[d];
  }
  return block;
}

}  // namespace

std::uint64_t Encoding::bytes() const {
  try {
    check_shape("the header is wrong", shape);
  } catch (const Error& error) {
    throw Fault(error.what());
  }
  return numel(shape) * element_size(dtype);
}

Tensor read_elements(Input& input, const Encoding& encoding, Device device) {
  const std::uint64_t bytes = encoding.bytes();
  input.require(bytes, "elements");
  Shape stored = encoding.shape;
  if (encoding.is_fortran_order) std::ranges::reverse(stored);
  Array array = empty_array(stored, encoding.dtype, Device());
  input.read({static_cast<char*>(array.address()), bytes}, "elements", decoder_for(encoding));
  if (!device.is_cpu()) array = fusion::to_device(array, device);
  if (encoding.is_fortran_order) {
    std::ranges::reverse(array.layout.shape);
    std::ranges::reverse(array.layout.strides);
  }
  return wrap(std::move(array));
}

Pieces::Pieces(const Tensor& tensor) : array_(array_of(tensor)) {}

std::span<const char> Pieces::next() {
  constexpr std::size_t kStagingBytes = std::size_t{4} << 20;
  const std::size_t size = element_size(array_.dtype());
  if (done_ == array_.numel()) return {};
  fusion::evaluate(*array_.buffer);
  if (array_.device().is_cpu() && array_.layout.is_contiguous()) {
    done_ = array_.numel();
    return {static_cast<const char*>(array_.address()), done_ * size};
  }
  const Array block = array_.with_layout(block_at(array_.layout, done_, static_cast<int64_t>(kStagingBytes / size)));
  staging_.resize(block.numel() * size);
  fusion::to_host(block, staging_.data());
  done_ += block.numel();
  return staging_;
}

void write_elements(Replacement& file, const Tensor& tensor) {
  Pieces pieces(tensor);
  for (auto piece = pieces.next(); !piece.empty(); piece = pieces.next()) file.write(piece);
}

}  // namespace plait::io
