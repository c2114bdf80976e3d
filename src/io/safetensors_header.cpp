// The header is {"__metadata__": {"key": "text"}, "name": {"dtype": "F32", "shape": [2], "data_offsets": [0, 8]}}.

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

#include "io/fault.hpp"
#include "io/safetensors.hpp"
#include "io/utf8.hpp"

namespace plait::io {
namespace {

using Json = nlohmann::json;

constexpr std::string_view kMetadataKey = "__metadata__";

/// Takes the parser's events. A tree would lose the order of the names, hide repeated ones, and take many times the
/// header's size.
class HeaderBuilder final : public Json::json_sax_t {
 public:
  SafetensorsHeader header;

  bool start_object(std::size_t /*size*/) override {
    if (depth_ == kInHeader && !is_metadata()) {
      header.entries.emplace_back().name = name_;
      seen_ = 0;
      offsets_.clear();
    } else if (depth_ > kInHeader) {
      other_value();
    }
    return descend();
  }

  bool key(std::string& text) override {
    if (depth_ == kInHeader) {
      name_ = text;
      if (is_metadata() && std::exchange(has_metadata_, true)) fail<Fault>("the name '{}' appears twice", kMetadataKey);
    } else if (depth_ == kInEntry) {
      key_ = text;
      field_ = key_ == "dtype" ? kDType : key_ == "shape" ? kShape : key_ == "data_offsets" ? kOffsets : kUnknown;
      if (is_metadata() ? header.metadata.contains(key_) : (seen_ & field_) != 0)
        fail<Fault>("in the header, '{}' has '{}' twice", excerpt(name_), excerpt(key_));
      seen_ |= field_;
    }
    return true;
  }

  bool end_object() override {
    if (--depth_ != kInHeader || is_metadata()) return true;
    if (seen_ != (kDType | kShape | kOffsets) || offsets_.size() != 2)
      fail<Fault>("in the header, '{}' needs a 'dtype', a 'shape' and two 'data_offsets'", excerpt(name_));
    header.entries.back().begin = offsets_[0];
    header.entries.back().end = offsets_[1];
    return true;
  }

  bool start_array(std::size_t /*size*/) override {
    if (depth_ != kInEntry || !is_list_field()) other_value();
    return descend();
  }

  bool end_array() override {
    --depth_;
    return true;
  }

  bool string(std::string& text) override {
    if (depth_ != kInEntry) return other_value();
    if (is_metadata()) {
      header.metadata[key_] = text;
    } else if (field_ == kDType) {
      header.entries.back().dtype = text;
    } else {
      other_value();
    }
    return true;
  }

  bool number_unsigned(std::uint64_t number) override {
    if (depth_ != kInList || !is_list_field() || number > INT64_MAX) return other_value();
    Shape& list = field_ == kShape ? header.entries.back().shape : offsets_;
    if (list.size() == max_rank)
      fail<Fault>("in the header, '{}' of '{}' has over {} numbers", excerpt(key_), excerpt(name_), max_rank);
    list.push_back(static_cast<int64_t>(number));
    return true;
  }

  bool null() override { return (depth_ == kInHeader && is_metadata()) || other_value(); }
  bool boolean(bool /*value*/) override { return other_value(); }
  bool number_integer(std::int64_t /*number*/) override { return other_value(); }
  bool number_float(double /*number*/, const std::string& /*text*/) override { return other_value(); }
  bool binary(Json::binary_t& /*bytes*/) override { return other_value(); }

  bool parse_error(std::size_t place, const std::string& /*token*/, const Json::exception& /*error*/) override {
    fail<Fault>("the header is not valid JSON in UTF-8, at byte {} of it", place);
  }

 private:
  enum Field : std::uint8_t { kUnknown = 0, kDType = 1, kShape = 2, kOffsets = 4 };
  static constexpr int kInHeader = 1;
  static constexpr int kInEntry = 2;
  static constexpr int kInList = 3;
  static constexpr int kDeepest = 128;

  bool is_metadata() const { return name_ == kMetadataKey; }
  bool is_list_field() const { return !is_metadata() && (field_ == kShape || field_ == kOffsets); }

  bool descend() {
    if (++depth_ > kDeepest) fail<Fault>("the header is nested more than {} deep", kDeepest);
    return true;
  }

  /// Passes over a value in a field that the format does not define, as the safetensors package does.
  bool other_value() const {
    if (depth_ < kInHeader) fail<Fault>("the header is not a JSON object");
    if (depth_ == kInHeader) fail<Fault>("in the header, '{}' is not a JSON object", excerpt(name_));
    if (is_list_field())
      fail<Fault>("in the header, '{}' of '{}' is not a list of whole numbers from 0 to 2^63 - 1", excerpt(key_),
                  excerpt(name_));
    if (is_metadata() || field_ == kDType)
      fail<Fault>("in the header, '{}' of '{}' is not a string", excerpt(key_), excerpt(name_));
    return true;
  }

  int depth_ = 0;
  std::string name_;
  std::string key_;
  Field field_ = kUnknown;
  unsigned seen_ = 0;
  Shape offsets_;
  bool has_metadata_ = false;
};

/// The JSON library would take a null for the end of the text. And on an error it spells out each line break and tab
/// since the last string, so that a header full of them costs thirty times its size.
void simplify_blanks(std::string& json) {
  bool is_in_string = false;
  for (std::size_t i = 0; i < json.size(); ++i) {
    char& letter = json[i];
    if (letter == '"') {
      is_in_string = !is_in_string;
    } else if (is_in_string) {
      i += letter == '\\';
    } else if (letter == '\n' || letter == '\r' || letter == '\t') {
      letter = ' ';
    } else if (letter == '\0') {
      letter = '\1';
    }
  }
}

std::string json_string(const std::string& text) {
  check_utf8(text);
  return Json(text).dump();
}

}  // namespace

SafetensorsHeader parse_safetensors_header(std::string json) {
  simplify_blanks(json);
  HeaderBuilder builder;
  Json::sax_parse(json, &builder);
  return std::move(builder.header);
}

// Joined here because the library's ordered object takes quadratic time to fill.
std::string format_safetensors_header(const SafetensorsHeader& header) {
  std::vector<std::string> members;
  if (!header.metadata.empty()) {
    std::vector<std::string> pairs;
    for (const auto& [key, text] : header.metadata) pairs.push_back(json_string(key) + ':' + json_string(text));
    members.push_back(fmt::format(R"("{}":{{{}}})", kMetadataKey, fmt::join(pairs, ",")));
  }
  for (const auto& entry : header.entries) {
    if (entry.name == kMetadataKey)
      fail<ValueError>("save: .safetensors keeps the name '{}' for its metadata; rename the tensor", entry.name);
    members.push_back(fmt::format(R"({}:{{"dtype":"{}","shape":[{}],"data_offsets":[{},{}]}})", json_string(entry.name),
                                  entry.dtype, fmt::join(entry.shape, ","), entry.begin, entry.end));
  }
  return fmt::format("{{{}}}", fmt::join(members, ","));
}

}  // namespace plait::io
