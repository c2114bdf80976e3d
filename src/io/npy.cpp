#include "io/npy.hpp"

#include <algorithm>

#include "io/fault.hpp"

namespace plait::io {
namespace {

constexpr std::size_t kNpyStartBytes = kNpyMagic.size() + 2;

}  // namespace

std::string read_npy_start(Input& input) {
  return input.read_text(std::min<std::uint64_t>(kNpyStartBytes, input.remaining()), "magic string");
}

Tensor read_npy(Input& input, std::string_view start, const LoadOptions& options) {
  // Far more than any shape needs, so that the long header of a structured array is refused for its dtype.
  constexpr std::uint64_t kLongestHeader = std::uint64_t{1} << 20;
  if (!kNpyMagic.starts_with(start.substr(0, kNpyMagic.size())))
    fail_as_foreign(start, "a .npy file", "it does not start with NumPy's magic string");
  if (start.size() < kNpyStartBytes) fail<Fault>("it is cut off after {} bytes", start.size());
  const int major = static_cast<unsigned char>(start[kNpyMagic.size()]);
  const int minor = static_cast<unsigned char>(start.back());
  if (major < 1 || major > 3 || minor != 0)
    fail<Fault>("its format version is {}.{}, but only 1.0, 2.0 and 3.0 are known", major, minor);

  const std::uint64_t length = input.read_unsigned(major == 1 ? 2 : 4, "header length");
  if (length > kLongestHeader) fail<Fault>("its header claims {} bytes, over the limit of {}", length, kLongestHeader);
  const Encoding encoding = parse_npy_header(input.read_text(length, "header"));
  if (input.remaining() > encoding.bytes())
    fail<Fault>("{} of shape {} takes {} bytes, but {} follow the header; it is damaged, or holds several arrays",
                encoding.dtype, encoding.shape, encoding.bytes(), input.remaining());
  return read_elements(input, encoding, options);
}

NpyContents::NpyContents(const Tensor& tensor) : elements(tensor.detach()) {
  const bool is_fortran_order = !elements.is_contiguous() && elements.T().is_contiguous();
  if (is_fortran_order) elements = elements.T();

  // Version 1.0 has room for any shape. Spaces and a newline bring the elements to a multiple of 64 bytes.
  std::string header = format_npy_header({tensor.dtype(), tensor.shape(), is_fortran_order});
  header.append(63 - (kNpyStartBytes + 2 + header.size()) % 64, ' ') += '\n';
  preamble = kNpyMagic;
  preamble += {1, 0, static_cast<char>(header.size() & 0xff), static_cast<char>(header.size() >> 8)};
  preamble += header;
}

}  // namespace plait::io
