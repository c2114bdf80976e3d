#pragma once

// Batches of sequences that differ in length. A padded batch is `[steps, batch, ...]`, or with `batch_first`
// `[batch, steps, ...]`. Lengths are tensors of integers.

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include <plait/tensor.hpp>

namespace plait::nn::utils::rnn {

/// Sequences without their padding, which the recurrent layers take and give.
struct PackedSequence {
  /// Step by step, a row for each sequence that has that step, from the longest sequence to the shortest.
  Tensor data;
  /// The rows of each step, as int64 on the CPU.
  Tensor batch_sizes;
  /// The place in the batch of each sequence, longest first, and the inverse of that. Both are undefined if the batch
  /// is in that order.
  Tensor sorted_indices = {};
  Tensor unsorted_indices = {};
};

/// A padded batch, with the lengths of its sequences as int64 on the CPU.
struct PaddedSequences {
  Tensor padded;
  Tensor lengths;
};

struct PackOptions {
  bool batch_first = false;
  /// Throws ValueError, instead of sorting, unless the sequences come longest first.
  bool enforce_sorted = true;
};

struct PadPackedOptions {
  bool batch_first = false;
  Scalar padding_value = 0;
  /// The steps of the result, if more than the longest sequence has.
  std::optional<std::int64_t> total_length = {};
};

struct PadSequenceOptions {
  bool batch_first = false;
  Scalar padding_value = 0;
  /// `"right"` or `"left"`.
  std::string_view padding_side = "right";
};

/// Drops the padding of `input`. No length may be 0.
[[nodiscard]] PLAIT_API PackedSequence pack_padded_sequence(const Tensor& input, const Tensor& lengths,
                                                            PackOptions options = {});
/// The reverse of `pack_padded_sequence`, in the batch's own order.
[[nodiscard]] PLAIT_API PaddedSequences pad_packed_sequence(const PackedSequence& sequence,
                                                            const PadPackedOptions& options = {});

/// Stacks tensors that differ in their first size, which is padded to the largest.
[[nodiscard]] PLAIT_API Tensor pad_sequence(const std::vector<Tensor>& sequences,
                                            const PadSequenceOptions& options = {});
/// The reverse of `pad_sequence`, as copies.
[[nodiscard]] PLAIT_API std::vector<Tensor> unpad_sequence(const Tensor& padded_sequences, const Tensor& lengths,
                                                           Flag batch_first = false);

/// Packs tensors that differ in their first size.
[[nodiscard]] PLAIT_API PackedSequence pack_sequence(const std::vector<Tensor>& sequences, Flag enforce_sorted = true);
/// The reverse of `pack_sequence`.
[[nodiscard]] PLAIT_API std::vector<Tensor> unpack_sequence(const PackedSequence& packed_sequences);

}  // namespace plait::nn::utils::rnn
