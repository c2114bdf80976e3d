#include "io/version1.hpp"

#include <algorithm>
#include <charconv>

#include <nlohmann/json.hpp>

#include "io/fault.hpp"
#include "io/outline.hpp"

namespace plait::io {
namespace {

constexpr std::int64_t kMostListed = std::int64_t{1} << 20;

template <class T>
bool reads_as(std::string_view text, T& number, int base = 10) {
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number, base);
  return error == std::errc() && end == text.data() + text.size();
}

/// Of an escape such as `\u00e9` at the start of `text`, or else 0.
unsigned escaped_unit(std::string_view text) {
  unsigned unit = 0;
  return text.size() >= 6 && text.starts_with("\\u") && reads_as(text.substr(2, 4), unit, 16) ? unit : 0;
}

std::string unescaped(std::string_view inside) {
  const auto parsed = nlohmann::json::parse(fmt::format("\"{}\"", inside), nullptr, false);
  if (!parsed.is_string()) fail<Fault>("the checkpoint is damaged: '{}' is not a JSON string", excerpt(inside));
  return parsed.get<std::string>();
}

/// Takes a string from the start of `rest`. A lone surrogate, which Python uses for a bad byte in a file's name, gets
/// the three bytes that UTF-8 would give it.
std::string take_string(std::string_view& rest) {
  std::string text;
  std::size_t start = 1, at = 1;
  while (at < rest.size() && rest[at] != '"') {
    const unsigned unit = escaped_unit(rest.substr(at));
    if (unit >> 10 == 0xd800 >> 10 && escaped_unit(rest.substr(at + 6)) >> 10 == 0xdc00 >> 10) {
      at += 12;
    } else if (unit >> 11 == 0xd800 >> 11) {
      text += unescaped(rest.substr(start, at - start));
      for (const unsigned byte : {0xedU, 0x80 | (unit >> 6 & 0x3f), 0x80 | (unit & 0x3f)})
        text += static_cast<char>(byte);
      start = at += 6;
    } else {
      at += rest[at] == '\\' ? 2 : 1;
    }
  }
  if (at >= rest.size()) fail<Fault>("the checkpoint is damaged: a string has no end");
  text += unescaped(rest.substr(start, at - start));
  rest.remove_prefix(at + 1);
  return json_of_text(text);
}

/// A number, or a word such as `null`.
std::string upgraded_word(std::string_view word) {
  if (word == "NaN") return R"({"float":"nan"})";
  if (word == "Infinity") return R"({"float":"inf"})";
  if (word == "-Infinity") return R"({"float":"-inf"})";
  std::int64_t small = 0;
  std::uint64_t large = 0;
  const bool is_integer = word.find_first_not_of("-0123456789") == std::string_view::npos;
  if (is_integer && !reads_as(word, small) && !reads_as(word, large))
    return fmt::format(R"({{"type":"int","value":"{}"}})", word);
  return std::string(word);
}

}  // namespace

std::string upgraded_outline(std::string outline) {
  if (outline.starts_with(R"({"version")")) return outline;
  constexpr std::string_view kPunctuation = "\"{}[],: ";
  std::string upgraded(kOutlineStart);
  for (std::string_view rest = outline; !rest.empty();) {
    if (rest[0] == '"') {
      upgraded += take_string(rest);
    } else {
      const std::string_view word = rest.substr(0, rest.find_first_of(kPunctuation));
      upgraded += word.empty() ? std::string(1, rest[0]) : upgraded_word(word);
      rest.remove_prefix(std::max<std::size_t>(word.size(), 1));
    }
  }
  return upgraded + '}';
}

Checkpoint grouped_by_slash(const TensorDict& tensors) {
  std::map<std::string, TensorDict> parts;
  std::int64_t listed = 0;
  for (const auto& [name, tensor] : tensors) {
    const std::size_t slash = name.find('/');
    const bool has_part = slash != std::string::npos && slash > 0;
    parts[has_part ? name.substr(0, slash) : ""].set(has_part ? name.substr(slash + 1) : name, tensor);
    // The nested state of an optimiser lists its parameters, so a few bytes could claim any amount of memory.
    if (name.find("param_groups.") != std::string::npos && name.ends_with(".param_count") && tensor.dtype() == int64 &&
        tensor.ndim() == 0) {
      listed += std::clamp<std::int64_t>(tensor.item<std::int64_t>(), 0, kMostListed + 1);
      if (listed > kMostListed) fail<Fault>("the checkpoint's optimisers have more than {} parameters", kMostListed);
    }
  }
  Checkpoint checkpoint;
  for (const auto& [name, part] : parts) checkpoint[name] = part;
  return checkpoint;
}

}  // namespace plait::io
