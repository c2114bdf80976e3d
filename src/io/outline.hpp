#pragma once

// The outline of a checkpoint: all but its tensors, in JSON. docs/files.md describes it.

#include <plait/checkpoint.hpp>

namespace plait::io {

/// Of lists and dictionaries within each other.
inline constexpr int kDeepestState = 64;
/// Keys count, and a tensor counts as 1.
inline constexpr std::int64_t kMostEntries = std::int64_t{1} << 24;
inline constexpr std::size_t kLongestOutline = 100'000'000;

/// The name of the outline in a file, which no tensor is given.
inline constexpr const char* kOutlineName = "plait.checkpoint";

/// How an outline of version 2 starts. A brace ends it.
inline constexpr std::string_view kOutlineStart = R"({"version":2,"state":)";

inline bool is_whole(const Checkpoint& part) {
  return part.kind() == Checkpoint::Kind::number && part.item().dtype() == int64;
}

inline bool is_key(const Checkpoint& part) {
  return part.kind() != Checkpoint::Kind::list && part.kind() != Checkpoint::Kind::dict;
}

/// A string in an outline, whether or not it is UTF-8.
std::string json_of_text(const std::string& text);

/// Adds the checkpoint's tensors to `tensors`. Throws ValueError past a limit.
std::string write_outline(const Checkpoint& checkpoint, TensorDict& tensors);
/// Takes an outline of version 2. Throws Fault if it is damaged, is past a limit, or leaves out one of `tensors`.
Checkpoint read_outline(const std::string& outline, const TensorDict& tensors);

}  // namespace plait::io
