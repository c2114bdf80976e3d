#include <algorithm>
#include <cmath>

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

#include "io/fault.hpp"
#include "io/outline.hpp"
#include "io/utf8.hpp"

namespace plait::io {
namespace {

using Kind = Checkpoint::Kind;

std::string json_of(Scalar number) {
  if (number.dtype() == bool_) return number.to<bool>() ? "true" : "false";
  if (number.dtype() == int64) return fmt::to_string(number.to<std::int64_t>());
  if (number.dtype() == uint64) return fmt::to_string(number.to<std::uint64_t>());
  const auto value = number.to<double>();
  if (std::isfinite(value)) return nlohmann::json(value).dump();
  return fmt::format(R"({{"float":"{}"}})", std::isnan(value) ? "nan" : value > 0 ? "inf" : "-inf");
}

/// What a key adds to the name of a tensor. Its place stands in for a key that some format could not hold.
std::string step_for(const Checkpoint& key, std::size_t place) {
  if (is_whole(key)) return json_of(key.item());
  const auto is_control = [](unsigned char letter) { return letter < ' ' || letter == 0x7f; };
  if (key.kind() == Kind::string && std::ranges::none_of(key.text(), is_control) && is_utf8(key.text()))
    return key.text();
  return fmt::to_string(place);
}

class OutlineWriter {
 public:
  explicit OutlineWriter(TensorDict& tensors) : tensors_(tensors) {}

  std::string json;

  void write(const Checkpoint& part, int depth) {
    if (const Checkpoint* type = part.python_type()) {
      json += R"({"type":)";
      if (type->kind() == Kind::string && type->python_type() == nullptr) {
        json += json_of_text(type->text());
      } else {
        check_depth(depth);
        write(*type, depth + 1);
      }
      json += R"(,"value":)";
      write_untyped(part, depth);
      json += '}';
    } else {
      write_untyped(part, depth);
    }
    if (++entries_ > kMostEntries)
      fail<ValueError>("save_checkpoint: the state has more than {} entries; use tensors", kMostEntries);
    if (json.size() > kLongestOutline)
      fail<ValueError>("save_checkpoint: all but the tensors must fit in {} bytes", kLongestOutline);
  }

 private:
  static void check_depth(int depth) {
    if (depth >= kDeepestState)
      fail<ValueError>("save_checkpoint: the state is nested more than {} deep", kDeepestState);
  }

  void write_untyped(const Checkpoint& part, int depth) {
    switch (part.kind()) {
      case Kind::none: json += "null"; break;
      case Kind::number: json += json_of(part.item()); break;
      case Kind::string: json += json_of_text(part.text()); break;
      case Kind::tensor: write_tensor(part.to_tensor()); break;
      case Kind::list: write_elements(part, depth); break;
      case Kind::tuple:
        json += R"({"tuple":)";
        write_elements(part, depth);
        json += '}';
        break;
      case Kind::dict: write_items(part, depth); break;
    }
  }

  void write_tensor(Tensor tensor) {
    std::vector<std::string> steps;
    for (const auto& [key, place] : path_)
      steps.push_back(key != nullptr ? step_for(*key, place) : fmt::to_string(place));
    const std::string path = fmt::format("{}", fmt::join(steps, "/"));
    if (!tensor.defined()) fail<ValueError>("save_checkpoint: the tensor '{}' is undefined", excerpt(path));
    // Two paths can read alike, as with the keys 0 and "0", and two names are reserved.
    std::string name = path;
    for (std::size_t n = tensors_.size(); tensors_.contains(name) || name == "__metadata__" || name == kOutlineName;
         ++n)
      name = fmt::format("{}'{}", path, n);
    json += fmt::format(R"({{"tensor":{}}})", json_of_text(name));
    tensors_.set(std::move(name), std::move(tensor));
  }

  void write_elements(const Checkpoint& list, int depth) {
    check_depth(depth);
    json += '[';
    for (path_.emplace_back(nullptr, 0); const Checkpoint& element : list.elements()) {
      if (path_.back().second > 0) json += ',';
      write(element, depth + 1);
      ++path_.back().second;
    }
    path_.pop_back();
    json += ']';
  }

  void write_items(const Checkpoint& dictionary, int depth) {
    check_depth(depth);
    json += R"({"dict":[)";
    for (std::size_t place = 0; const auto& [key, value] : dictionary) {
      if (!is_key(key)) fail<ValueError>("save_checkpoint: a list or a dictionary cannot be a key");
      json += place > 0 ? ",[" : "[";
      path_.emplace_back(&key, place++);
      write(key, depth + 1);
      json += ',';
      write(value, depth + 1);
      path_.pop_back();
      json += ']';
    }
    json += "]}";
  }

  TensorDict& tensors_;
  /// The key, if there is one, and the place of each step to the part that is being written.
  std::vector<std::pair<const Checkpoint*, std::size_t>> path_;
  std::int64_t entries_ = 0;
};

}  // namespace

std::string json_of_text(const std::string& text) {
  if (is_utf8(text)) return nlohmann::json(text).dump();
  return fmt::format(R"({{"bytes":[{}]}})", fmt::join(std::vector<std::uint8_t>(text.begin(), text.end()), ","));
}

std::string write_outline(const Checkpoint& checkpoint, TensorDict& tensors) {
  OutlineWriter writer(tensors);
  writer.json = kOutlineStart;
  writer.write(checkpoint, 0);
  return std::move(writer.json += '}');
}

}  // namespace plait::io
