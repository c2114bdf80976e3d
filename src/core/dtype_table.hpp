#pragma once
// What plait knows of each dtype, beyond the C++ type that plait/dtype.hpp gives it.

#include <cfloat>
#include <cstdint>
#include <string_view>

#include <plait/dtype.hpp>

namespace plait {

/// The kinds of number, each holding those before it.
enum class Category : std::uint8_t { boolean, integer, floating };

/// DLPack's `DLDataTypeCode`. The oldest header that plait builds with lacks the later ones.
enum class DLPackCode : std::uint8_t {
  signed_integer = 0,
  unsigned_integer = 1,
  ieee = 2,
  bfloat = 4,
  boolean = 6,
  e4m3fn = 10,
  e4m3fnuz = 11,
  e5m2 = 12,
  e5m2fnuz = 13
};

/// Which values a floating dtype has besides the finite ones.
enum class Specials : std::uint8_t {
  ieee,
  no_infinity,
  /// No infinity either, and the bits of a negative zero are the only NaN.
  unsigned_zero
};

struct FloatFormat {
  double eps;
  double max;
  double tiny;
  /// The bits of the greatest value: infinity, if there is one. Any greater magnitude is a NaN.
  std::uint64_t greatest_bits;
  Specials specials = Specials::ieee;
};

/// An empty name means that the format, or the GPU code generator, lacks the dtype.
struct DTypeTraits {
  DType dtype;
  std::string_view name;
  Category category;
  bool is_signed;
  /// What kernels hold it in: int32, int64, uint64, float32 or float64. Few of them keep the build short.
  DType compute;
  std::string_view numpy;
  std::string_view safetensors;
  DLPackCode dlpack;
  /// In generated code. A floating dtype has the functions `<gpu>_from_bits` and `<gpu>_bits` there.
  std::string_view gpu;
  FloatFormat format;
};

// clang-format off
inline constexpr DTypeTraits kDTypes[] = {
  // dtype   name        category            signed compute  NumPy safetensors DLPack                      GPU
  {bool_,    "bool",     Category::boolean,  false, int32,   "b1", "BOOL", DLPackCode::boolean,          "u8",  {}},
  {int8,     "int8",     Category::integer,  true,  int32,   "i1", "I8",   DLPackCode::signed_integer,   "i8",  {}},
  {int16,    "int16",    Category::integer,  true,  int32,   "i2", "I16",  DLPackCode::signed_integer,   "i16", {}},
  {int32,    "int32",    Category::integer,  true,  int32,   "i4", "I32",  DLPackCode::signed_integer,   "i32", {}},
  {int64,    "int64",    Category::integer,  true,  int64,   "i8", "I64",  DLPackCode::signed_integer,   "i64", {}},
  {uint8,    "uint8",    Category::integer,  false, int32,   "u1", "U8",   DLPackCode::unsigned_integer, "u8",  {}},
  {uint16,   "uint16",   Category::integer,  false, int32,   "u2", "U16",  DLPackCode::unsigned_integer, "u16", {}},
  {uint32,   "uint32",   Category::integer,  false, int64,   "u4", "U32",  DLPackCode::unsigned_integer, "u32", {}},
  {uint64,   "uint64",   Category::integer,  false, uint64,  "u8", "U64",  DLPackCode::unsigned_integer, "u64", {}},
  {float16,  "float16",  Category::floating, true,  float32, "f2", "F16",  DLPackCode::ieee,             "f16",
   {0x1p-10, 65504, 0x1p-14, 0x7c00}},
  {bfloat16, "bfloat16", Category::floating, true,  float32, "",   "BF16", DLPackCode::bfloat,           "bf16",
   {0x1p-7, 0x1.fep127, FLT_MIN, 0x7f80}},
  {float32,  "float32",  Category::floating, true,  float32, "f4", "F32",  DLPackCode::ieee,             "f32",
   {FLT_EPSILON, FLT_MAX, FLT_MIN, 0x7f800000}},
  {float64,  "float64",  Category::floating, true,  float64, "f8", "F64",  DLPackCode::ieee,             "f64",
   {DBL_EPSILON, DBL_MAX, DBL_MIN, 0x7ff0000000000000}},
  {float8_e4m3fn,   "float8_e4m3fn",   Category::floating, true, float32, "", "F8_E4M3",     DLPackCode::e4m3fn,
   "e4m3fn",   {0x1p-3, 448, 0x1p-6, 0x7e, Specials::no_infinity}},
  {float8_e5m2,     "float8_e5m2",     Category::floating, true, float32, "", "F8_E5M2",     DLPackCode::e5m2,
   "e5m2",     {0x1p-2, 57344, 0x1p-14, 0x7c}},
  {float8_e4m3fnuz, "float8_e4m3fnuz", Category::floating, true, float32, "", "F8_E4M3FNUZ", DLPackCode::e4m3fnuz,
   "e4m3fnuz", {0x1p-3, 240, 0x1p-7, 0x7f, Specials::unsigned_zero}},
  {float8_e5m2fnuz, "float8_e5m2fnuz", Category::floating, true, float32, "", "F8_E5M2FNUZ", DLPackCode::e5m2fnuz,
   "e5m2fnuz", {0x1p-2, 57344, 0x1p-15, 0x7f, Specials::unsigned_zero}},
};
// clang-format on

inline constexpr int kDTypeCount = detail::Elements::size;

static_assert(std::size(kDTypes) == kDTypeCount, "each type in detail::Elements has a row");
static_assert(
    [] {
      int place = 0;
      for (const DTypeTraits& row : kDTypes) {
        const bool is_floating = row.category == Category::floating;
        if (static_cast<int>(row.dtype) != place++ || is_floating != is_floating_point(row.dtype) ||
            is_floating != (row.format.eps > 0) || row.safetensors.empty())
          return false;
      }
      return true;
    }(),
    "the rows are in the order of DType, agree with their C++ types, and can be saved");

}  // namespace plait
