#pragma once

#include <concepts>
#include <cstdint>
#include <iosfwd>
#include <map>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include <plait/detail/export.hpp>

namespace plait {

/// What a file keeps under one key: text, or in a `.gguf` file also a bool, a number or a list of values of one kind.
class PLAIT_API MetadataValue {
 public:
  using List = std::vector<MetadataValue>;
  /// An integer is unsigned only if it is too large to be signed.
  using Variant = std::variant<std::string, bool, std::int64_t, std::uint64_t, double, List>;

  MetadataValue(std::string text = {});
  MetadataValue(std::string_view text);
  MetadataValue(const char* text);
  MetadataValue(List values);
  template <std::integral T>
  MetadataValue(T number) {
    if constexpr (std::same_as<T, bool>) {
      value_ = number;
    } else if (number > 0 && static_cast<std::int64_t>(number) < 0) {
      value_ = static_cast<std::uint64_t>(number);
    } else {
      value_ = static_cast<std::int64_t>(number);
    }
  }
  MetadataValue(double number);

  /// Each throws TypeError if the value is of another kind. An integer is a `number` too.
  [[nodiscard]] const std::string& text() const;
  [[nodiscard]] bool flag() const;
  [[nodiscard]] std::int64_t integer() const;
  [[nodiscard]] double number() const;
  [[nodiscard]] const List& list() const;
  /// `text()`.
  operator const std::string&() const { return text(); }

  /// For `std::visit`.
  [[nodiscard]] const Variant& variant() const noexcept { return value_; }

  /// Whether both are of one kind, and equal.
  [[nodiscard]] bool operator==(const MetadataValue& other) const;

 private:
  Variant value_;
};

/// Prints text as it is, and a list in brackets.
PLAIT_API std::ostream& operator<<(std::ostream& out, const MetadataValue& value);

/// What a `.safetensors` or `.gguf` file keeps beside its tensors.
using Metadata = std::map<std::string, MetadataValue>;

}  // namespace plait
