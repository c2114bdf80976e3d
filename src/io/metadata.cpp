#include <ostream>

#include <plait/metadata.hpp>

#include "core/fail.hpp"

namespace plait {
namespace {

template <class T>
const T& value_as(const char* wanted, const MetadataValue::Variant& value) {
  constexpr const char* kKinds[] = {"text", "a bool", "an integer", "an integer above 2^63", "a float", "a list"};
  if (const T* found = std::get_if<T>(&value)) return *found;
  fail<TypeError>("MetadataValue: this is {}, not {}", kKinds[value.index()], wanted);
}

std::string shown(const MetadataValue& value) {
  const auto show = []<class T>(const T& x) -> std::string {
    if constexpr (std::is_same_v<T, MetadataValue::List>) {
      std::string items;
      for (const MetadataValue& item : x) items += (items.empty() ? "" : ", ") + shown(item);
      return '[' + items + ']';
    } else if constexpr (std::is_same_v<T, std::string>) {
      return fmt::format("{:?}", x);
    } else {
      return fmt::format("{}", x);
    }
  };
  return std::visit(show, value.variant());
}

}  // namespace

MetadataValue::MetadataValue(std::string text) : value_(std::move(text)) {}
MetadataValue::MetadataValue(std::string_view text) : value_(std::string(text)) {}
MetadataValue::MetadataValue(const char* text) : value_(std::string(text)) {}
MetadataValue::MetadataValue(List values) : value_(std::move(values)) {}
MetadataValue::MetadataValue(double number) : value_(number) {}

const std::string& MetadataValue::text() const { return value_as<std::string>("text", value_); }
bool MetadataValue::flag() const { return value_as<bool>("a bool", value_); }
std::int64_t MetadataValue::integer() const { return value_as<std::int64_t>("an int64", value_); }
const MetadataValue::List& MetadataValue::list() const { return value_as<List>("a list", value_); }

double MetadataValue::number() const {
  if (const auto* whole = std::get_if<std::int64_t>(&value_)) return static_cast<double>(*whole);
  if (const auto* whole = std::get_if<std::uint64_t>(&value_)) return static_cast<double>(*whole);
  return value_as<double>("a number", value_);
}

bool MetadataValue::operator==(const MetadataValue& other) const { return value_ == other.value_; }

std::ostream& operator<<(std::ostream& out, const MetadataValue& value) {
  return std::holds_alternative<std::string>(value.variant()) ? out << value.text() : out << shown(value);
}

}  // namespace plait
