#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "backends/gpu/axes.hpp"
#include "ir/program.hpp"

namespace plait::gpu {

/// What a kernel fixes about the way it walks memory.
struct Format {
  /// Whether `Size` and `Offset` have 64 bits rather than 32.
  bool wide = true;
  /// The most axes that a `Space` holds.
  int rank = 2;
  int operands = 1;
  int lanes = 1;
};

/// A `Format::rank` that holds `merged` axes. Where it can, it follows the rank before merging, on which sizes have no
/// bearing.
int rank_class(std::size_t unmerged, std::size_t merged);

/// The name of an argument in source: `text`, and then `number` if there is one.
struct Name {
  Name(const char* text) : text(text) {}
  Name(const char* text, std::size_t number) : text(text), number(static_cast<int>(number)) {}

  const char* text;
  int number = -1;
};

/// The arguments of one launch: buffers, which a kernel knows by their names, and scalars, which it finds in the struct
/// `a`. The calls that pack them also declare them when a kernel is generated, so the two cannot disagree.
class Arguments {
 public:
  struct Declarations {
    std::string buffers;
    std::string scalars;
  };

  /// The struct is packed into `words`, which can serve one launch after another. `declarations` may be null.
  Arguments(const Format& format, std::vector<std::uint32_t>& words, Declarations* declarations)
      : format_(format), declarations_(declarations), words_(words) {}

  /// A pointer to `type`, which may be null if the kernel will not follow it.
  void buffer(Name name, const char* type, void* memory);
  /// A pointer to the bits of `dtype`.
  void buffer(Name name, DType dtype, void* memory);
  /// A buffer, and its offset as `a.<name>_offset`.
  void access(Name name, const Access& access);
  void offset(Name name, int64_t offset);
  void constant(Name name, DType compute, Constant value);
  void number(Name name, std::uint32_t value);
  /// A `Size`. Its arithmetic wraps, so it can carry a negative stride.
  void size(Name name, int64_t value);
  /// `a.columns` and the array `a.step`.
  void pack(const Pack& pack);
  /// A `Space`, for the kernel's `LOCATE`.
  void space(Name name, const Axes& axes);

  std::span<void*> buffers() { return {buffers_.data(), buffers_.size()}; }
  /// The struct, padded as a compiler would pad it.
  std::span<std::byte> scalars();

 private:
  void declare(const char* type, Name name, const char* suffix = "");
  /// Appends room for `count` numbers of 64 or 32 bits, aligned as in a struct.
  std::uint32_t* extend(std::size_t count, bool wide);

  Format format_;
  Declarations* declarations_;
  InlineVector<void*, 16> buffers_;
  std::vector<std::uint32_t>& words_;
  std::size_t used_ = 0;
  bool has_64_bits_ = false;
};

/// The whole of a kernel, for `translate`. If `spilled`, its scalars come in one more buffer instead of by value.
std::string portable_source(const char* name, const Format& format, const Arguments::Declarations& declarations,
                            bool spilled, const std::string& functions, const std::string& body);

}  // namespace plait::gpu
