#include <algorithm>
#include <charconv>
#include <optional>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "core/dtypes.hpp"
#include "io/fault.hpp"
#include "io/npy.hpp"

namespace plait::io {
namespace {

/// Other writers than NumPy sometimes give a letter of Python's `struct`, or the dtype's name.
constexpr std::pair<std::string_view, std::string_view> kLetters[] = {
    {"?", "b1"}, {"b", "i1"}, {"h", "i2"}, {"i", "i4"}, {"q", "i8"}, {"B", "u1"},
    {"H", "u2"}, {"I", "u4"}, {"Q", "u8"}, {"e", "f2"}, {"f", "f4"}, {"d", "f8"}};

const char* describe_kind(char kind) {
  switch (kind) {
    case 'c': return "complex numbers";
    case 'f': return "floating-point numbers of another width";
    case 'S':
    case 'U': return "strings";
    case 'M': return "dates";
    case 'm': return "time spans";
    case 'V': return "raw bytes, which is how NumPy saves bfloat16 and float8";
    default: return "an unknown type";
  }
}

DType dtype_from_descr(std::string_view descr) {
  std::string_view code = descr.substr(descr.find_first_of("<>=|") == 0 ? 1 : 0);
  for (const auto& [letter, meaning] : kLetters)
    if (code == letter) code = meaning;
  for (const DTypeTraits& row : kDTypes)
    if (!row.numpy.empty() && (code == row.numpy || descr == row.name)) return row.dtype;
  if (code.starts_with('O'))
    fail<Fault>("it holds pickled Python objects, which are refused because loading them can run any code");
  fail<Fault>("plait has no dtype for '{}' ({})", excerpt(descr), describe_kind(code.empty() ? '\0' : code[0]));
}

/// Reads the few Python literals that a header is made of.
class Literals {
 public:
  explicit Literals(std::string_view text) : text_(text) {}

  bool accept(std::string_view token) {
    skip_spaces();
    if (!text_.substr(place_).starts_with(token)) return false;
    place_ += token.size();
    return true;
  }

  void expect(std::string_view token) {
    if (!accept(token)) refuse(fmt::format("'{}'", token));
  }

  void expect_end() {
    skip_spaces();
    if (place_ != text_.size()) refuse("the end");
  }

  /// Calls `item` for each of the comma-separated items between the brackets.
  template <class F>
  void items(std::string_view open, std::string_view close, const F& item) {
    expect(open);
    while (!accept(close)) {
      item();
      if (!accept(",")) return expect(close);
    }
  }

  std::string_view string() {
    accept("u");  // Python 2's mark of Unicode
    if (!accept("'") && !accept("\"")) refuse("a string");
    const std::size_t end = text_.find(text_[place_ - 1], place_);
    if (end == std::string_view::npos) refuse("a closing quote");
    const std::size_t begin = std::exchange(place_, end + 1);
    return text_.substr(begin, end - begin);
  }

  bool boolean() {
    if (accept("True")) return true;
    if (!accept("False")) refuse("True or False");
    return false;
  }

  Shape shape() {
    Shape sizes;
    items("(", ")", [&] {
      int64_t size = 0;
      const auto [end, error] = std::from_chars(text_.data() + place_, text_.data() + text_.size(), size);
      if (error != std::errc()) refuse("a size that fits in 64 bits");
      place_ = end - text_.data();
      accept("L");  // Python 2's mark of a long integer
      sizes.push_back(size);
    });
    return sizes;
  }

 private:
  void skip_spaces() { place_ = std::min(text_.find_first_not_of(" \t\r\n", place_), text_.size()); }

  [[noreturn]] void refuse(std::string_view expected) const {
    fail<Fault>("the header is malformed: expected {} at byte {} of it", expected, place_);
  }

  std::string_view text_;
  std::size_t place_ = 0;
};

}  // namespace

Encoding parse_npy_header(std::string_view text) {
  Literals literals(text);
  std::optional<std::string_view> descr;
  std::optional<bool> is_fortran_order;
  std::optional<Shape> shape;
  literals.items("{", "}", [&] {
    const std::string_view key = literals.string();
    literals.expect(":");
    if (key == "descr" && !descr) {
      if (literals.accept("[") || literals.accept("("))
        fail<Fault>("plait has no dtype for a structured array; save each field as an array of its own");
      descr = literals.string();
    } else if (key == "fortran_order" && !is_fortran_order) {
      is_fortran_order = literals.boolean();
    } else if (key == "shape" && !shape) {
      shape = literals.shape();
    } else {
      fail<Fault>("the header has an unknown or repeated key, '{}'", excerpt(key));
    }
  });
  literals.expect_end();
  if (!descr || !is_fortran_order || !shape)
    fail<Fault>("the header lacks '{}'", !descr ? "descr" : !shape ? "shape" : "fortran_order");
  return {dtype_from_descr(*descr), *shape, *is_fortran_order, descr->starts_with('>')};
}

std::string format_npy_header(const Encoding& encoding) {
  const std::string_view code = traits(encoding.dtype).numpy;
  if (code.empty())
    fail<TypeError>("save: NumPy's formats have no {}; use .safetensors, or convert to float32", encoding.dtype);
  return fmt::format("{{'descr': '{}{}', 'fortran_order': {}, 'shape': ({}{}), }}",
                     element_size(encoding.dtype) == 1 ? '|' : '<', code, encoding.is_fortran_order ? "True" : "False",
                     fmt::join(encoding.shape, ", "), encoding.shape.size() == 1 ? "," : "");
}

}  // namespace plait::io
