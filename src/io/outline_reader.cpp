#include <algorithm>
#include <limits>
#include <set>

#include <nlohmann/json.hpp>

#include "io/fault.hpp"
#include "io/outline.hpp"

namespace plait::io {
namespace {

using Kind = Checkpoint::Kind;

[[noreturn]] void fail_damaged(std::string_view cause) { fail<Fault>("the checkpoint is damaged: {}", cause); }

[[noreturn]] void fail_too_deep() { fail<Fault>("the checkpoint is nested more than {} deep", kDeepestState); }
[[noreturn]] void fail_too_large() { fail<Fault>("the checkpoint has more than {} entries", kMostEntries); }

/// Takes the parser's events, so that the limits hold while memory is being taken, and not only afterwards.
class OutlineBuilder final : public nlohmann::json::json_sax_t {
 public:
  explicit OutlineBuilder(const TensorDict& tensors) : tensors_(tensors) {}

  Checkpoint take_result() {
    for (const auto& [name, tensor] : tensors_)
      if (!used_.contains(name)) fail_damaged(fmt::format("it has no place for the tensor '{}'", excerpt(name)));
    return std::move(result_);
  }

  bool null() override { return add({std::nullopt}); }
  bool boolean(bool value) override { return add({value}); }
  bool number_integer(std::int64_t number) override { return add({number}); }
  bool number_unsigned(std::uint64_t number) override { return add({number}); }
  bool number_float(double number, const std::string& /*text*/) override { return add({number}); }
  bool string(std::string& text) override { return add({text}); }
  bool binary(nlohmann::json::binary_t& /*bytes*/) override { return false; }
  bool start_array(std::size_t /*size*/) override { return open(false); }
  bool start_object(std::size_t /*size*/) override { return open(true); }

  bool key(std::string& text) override {
    if (open_.back().keys.size() == 2) fail_damaged("an object has too many members");
    open_.back().keys.push_back(text);
    return true;
  }

  bool end_array() override {
    Open array = close();
    return add({Checkpoint::list(std::move(array.values)), array.height + 1, array.entries + 1});
  }

  bool end_object() override {
    Open object = close();
    if (!open_.empty()) return add(meaning_of(object));
    if (object.keys != std::vector<std::string>{"version", "state"}) fail_damaged("it has no version and state");
    if (object.height > kDeepestState) fail_too_deep();
    if (object.entries - 1 > kMostEntries) fail_too_large();
    result_ = std::move(object.values[1]);
    return true;
  }

  bool parse_error(std::size_t place, const std::string& /*token*/,
                   const nlohmann::json::exception& /*error*/) override {
    fail_damaged(fmt::format("its outline is not valid JSON in UTF-8, at byte {}", place));
  }

 private:
  struct Read {
    Checkpoint value;
    int height = 0;
    std::int64_t entries = 1;
  };

  /// An array or an object that has not ended.
  struct Open {
    bool is_object = false;
    std::vector<std::string> keys = {};
    std::vector<Checkpoint> values = {};
    /// The greatest among the values, and that of the first.
    int height = 0;
    int first_height = 0;
    std::int64_t entries = 0;
  };

  bool open(bool is_object) {
    // A dictionary with a type takes four levels of JSON.
    if (open_.size() > 4 * kDeepestState + 4) fail_too_deep();
    if (open_.empty() && !is_object) fail_damaged("it has no version and state");
    open_.push_back({is_object});
    return true;
  }

  Open close() {
    Open last = std::move(open_.back());
    open_.pop_back();
    return last;
  }

  bool add(Read read) {
    if (open_.empty()) fail_damaged("it has no version and state");
    Open& around = open_.back();
    if (open_.size() == 1 && around.keys == std::vector<std::string>{"version"}) check_version(read.value);
    // Each pair of a dictionary is an element too, for a while.
    if (!around.is_object && ++elements_ > 2 * kMostEntries) fail_too_large();
    if (around.values.empty()) around.first_height = read.height;
    around.values.push_back(std::move(read.value));
    around.height = std::max(around.height, read.height);
    around.entries += read.entries;
    return true;
  }

  static void check_version(const Checkpoint& version) {
    if (!is_whole(version) || version.item().to<std::int64_t>() < 2) fail_damaged("its version is not one of plait's");
    if (const auto number = version.item().to<std::int64_t>(); number > 2)
      fail<Fault>("the checkpoint is of version {}, and this plait reads up to 2; upgrade plait", number);
  }

  Read meaning_of(Open& object) {
    if (object.keys == std::vector<std::string>{"type", "value"}) return typed(object);
    if (object.keys.size() != 1) fail_damaged("an object does not have one member");
    const std::string& tag = object.keys[0];
    Checkpoint& value = object.values[0];
    if (value.kind() == Kind::string && tag == "tensor") return {tensor_named(value.text())};
    if (value.kind() == Kind::string && tag == "float") return {not_finite(value.text())};
    if (value.kind() == Kind::list && tag == "bytes") return {text_of(value)};
    if (value.kind() == Kind::list && tag == "dict")
      return {dictionary_of(value), std::max(object.height - 1, 1), object.entries - std::ssize(value.elements())};
    if (value.kind() != Kind::list || tag != "tuple")
      fail_damaged(fmt::format("'{}' has no meaning here", excerpt(tag)));
    std::vector<Checkpoint> elements(value.size());
    for (std::size_t i = 0; i < elements.size(); ++i) elements[i] = std::move(value[i]);
    return {Checkpoint::tuple(std::move(elements)), object.height, object.entries};
  }

  /// A type that is more than a name counts as if it lay within its value.
  static Read typed(Open& object) {
    Checkpoint &type = object.values[0], &value = object.values[1];
    if (value.python_type() != nullptr) fail_damaged("a value has two types");
    const bool is_name = type.kind() == Kind::string && type.python_type() == nullptr;
    value.set_python_type(std::move(type));
    return {std::move(value), std::max(object.height, is_name ? 0 : object.first_height + 1), object.entries - is_name};
  }

  Tensor tensor_named(const std::string& name) {
    if (!tensors_.contains(name)) fail_damaged(fmt::format("the tensor '{}' is missing", excerpt(name)));
    if (!used_.insert(name).second) fail_damaged(fmt::format("the tensor '{}' is in two places", excerpt(name)));
    return tensors_[name];
  }

  static double not_finite(const std::string& text) {
    using Limits = std::numeric_limits<double>;
    if (text != "nan" && text != "inf" && text != "-inf") fail_damaged(fmt::format("'{}' is no float", excerpt(text)));
    return text == "nan" ? Limits::quiet_NaN() : text == "inf" ? Limits::infinity() : -Limits::infinity();
  }

  static std::string text_of(const Checkpoint& bytes) {
    std::string text;
    for (const Checkpoint& byte : bytes.elements()) {
      if (!is_whole(byte) || byte.item().to<std::uint64_t>() > 255) fail_damaged("a byte is not from 0 to 255");
      text += static_cast<char>(byte.item().to<int>());
    }
    return text;
  }

  static Checkpoint dictionary_of(Checkpoint& pairs) {
    Checkpoint dictionary;
    for (std::size_t i = 0; i < pairs.size(); ++i) {
      Checkpoint& pair = pairs[i];
      if (pair.kind() != Kind::list || pair.size() != 2 || !is_key(pair[0]))
        fail_damaged("a dictionary has an item that is not a key and a value");
      if (dictionary.contains(pair[0])) fail_damaged("a dictionary has a key twice");
      dictionary.set(pair[0], std::move(pair[1]));
    }
    return dictionary;
  }

  const TensorDict& tensors_;
  std::set<std::string> used_;
  std::vector<Open> open_;
  std::int64_t elements_ = 0;
  Checkpoint result_;
};

}  // namespace

Checkpoint read_outline(const std::string& outline, const TensorDict& tensors) {
  // The JSON library would stop at a null, and spell out each line break in an error.
  if (std::ranges::any_of(outline, [](unsigned char letter) { return letter < ' '; }))
    fail_damaged("its outline has a control character");
  OutlineBuilder builder(tensors);
  nlohmann::json::sax_parse(outline, &builder);
  return builder.take_result();
}

}  // namespace plait::io
