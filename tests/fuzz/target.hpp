#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <plait/errors.hpp>

namespace plait::fuzz {

/// A parser, and what is needed to fuzz it.
struct Target {
  std::string name;
  /// Returns whether plait accepted the input. Throws if it broke a promise.
  bool (*check)(std::string_view input);
  /// Inputs that plait accepts.
  std::vector<std::string> seeds;
  /// Words for the fuzzer to insert.
  std::vector<std::string> dictionary;
};

Target npy_target();
Target npz_target();
Target safetensors_target();
Target gguf_target();
Target pt_target();
Target checkpoint_target();
Target einsum_target();
Target device_target();
std::vector<Target> all_targets();

/// Throws std::logic_error unless `holds`.
void require(bool holds, const char* promise);

/// Requires a message to be one short line, whatever the input held.
void check_message(const Error& error);

/// What `work` returns, or nothing if it throws `Refusal`.
template <class Refusal, class F>
auto unless_refused(const F& work) -> std::optional<decltype(work())> {
  try {
    return work();
  } catch (const Refusal& error) {
    check_message(error);
    return std::nullopt;
  }
}

/// Removes the first byte and returns it, or 0 if there is none.
unsigned take_byte(std::string_view& input);
/// Removes and returns what comes before `separator`, and removes that too.
std::string_view take_until(std::string_view& input, std::string_view separator);

}  // namespace plait::fuzz
