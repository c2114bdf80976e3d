#include "io/elements.hpp"

#include <algorithm>
#include <cstring>

#include <plait/runtime.hpp>

#include "autograd/tensor_impl.hpp"
#include "io/checksum.hpp"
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

Array whole_array(Ref<Buffer> buffer) {
  const Shape shape{static_cast<int64_t>(buffer->bytes() / element_size(buffer->dtype()))};
  return {std::move(buffer), shape};
}

/// Null if the user's function leaves the choice to plait.
Ref<Buffer> placed_by_user(const Array& host, const LoadOptions& options, std::string_view saved_from) {
  const Tensor moved = options.map_location(wrap(Array(host)), std::string(saved_from));
  if (!moved.defined()) return {};
  const Array& array = array_of(moved);
  if (array.shape() != host.shape() || array.dtype() != host.dtype() || !array.is_whole())
    fail<ValueError>("load: map_location was given a storage of {} elements of {}, but returned {}", host.numel(),
                     host.dtype(), moved.summary());
  return fusion::filled(array).buffer;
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

Ref<Buffer> read_buffer(Input& input, const Encoding& encoding) {
  const std::uint64_t bytes = encoding.bytes();
  input.require(bytes, "elements");
  const int64_t count = numel(encoding.shape);
  const Decoder decode = decoder_for(encoding);
  const bool may_stay = decode == nullptr && count > 0;
  if (const std::shared_ptr<char> mapped =
          may_stay ? input.take_mapped(bytes, element_size(encoding.dtype)) : nullptr) {
    Ref<Buffer> buffer = Buffer::foreign(encoding.dtype, count, Device(), mapped.get(), [mapped] {});
    buffer->exports = 0;  // the mapping is private, so work on it may wait
    return buffer;
  }
  Ref<Buffer> buffer = Buffer::allocate(encoding.dtype, count, Device());
  const std::span elements(static_cast<char*>(buffer->memory()), bytes);
  input.read(elements, "elements", encoding.checksum ? nullptr : decode);
  if (encoding.checksum) {
    check_checksum(elements, encoding.checksum);
    if (decode != nullptr) decode(elements);
  }
  return buffer;
}

Ref<Buffer> placed(Ref<Buffer> buffer, const LoadOptions& options, std::optional<std::string_view> saved_from) {
  const Array host = whole_array(std::move(buffer));
  if (options.map_location)
    if (Ref<Buffer> moved = placed_by_user(host, options, saved_from.value_or("cpu"))) return moved;
  const auto on = [&](Device device) { return device.is_cpu() ? host.buffer : fusion::to_device(host, device).buffer; };
  if (options.device || !saved_from) return on(options.device.value_or(get_default_device()));
  try {
    return on(Device(*saved_from));
  } catch (const DeviceError&) {
    fail<DeviceError>(
        "load: a tensor was saved from '{}', which cannot be used here; give map_location='cpu' or a device",
        excerpt(*saved_from));
  }
}

Tensor read_elements(Input& input, const Encoding& encoding, const LoadOptions& options) {
  Ref<Buffer> buffer = placed(read_buffer(input, encoding), options);
  Shape stored = encoding.shape;
  if (encoding.is_fortran_order) std::ranges::reverse(stored);
  Array array(std::move(buffer), encoding.dtype, Layout::dense(stored));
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

void write_elements(Output& file, const Tensor& tensor) {
  Pieces pieces(tensor);
  for (auto piece = pieces.next(); !piece.empty(); piece = pieces.next()) file.write(piece);
}

}  // namespace plait::io
