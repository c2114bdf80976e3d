#include <algorithm>
#include <numeric>

#include "nn/sequences/shared.hpp"
#include "ops/functional/lengths.hpp"

namespace plait::nn {

std::vector<int64_t> starts_of_steps(const char* operation, const utils::rnn::PackedSequence& packed) {
  check_rank(operation, "batch_sizes", packed.batch_sizes, 1);
  const int64_t rows = packed.data.size(0);
  const std::vector<int64_t> sizes = read_lengths(operation, "batch_sizes", packed.batch_sizes, 1, rows);
  std::vector<int64_t> starts{0};
  for (const int64_t size : sizes)
    if (starts.back() <= rows) starts.push_back(starts.back() + size);
  if (sizes.empty() || starts.back() != rows || !std::ranges::is_sorted(sizes, std::greater()))
    fail<ValueError>("{}: batch_sizes must never rise, and must add up to the data's {} rows", operation, rows);
  for (const Tensor* order : {&packed.sorted_indices, &packed.unsorted_indices})
    if (order->defined() && order->shape() != Shape{sizes[0]})
      fail<ShapeError>("{}: indices of shape {} cannot order {} sequences", operation, order->shape(), sizes[0]);
  return starts;
}

namespace utils::rnn {
namespace {

Tensor on_cpu(const std::vector<int64_t>& values) { return tensor(values, {.device = Device()}); }
Tensor beside(In x, const std::vector<int64_t>& values) { return tensor(values, {.device = x.device()}); }

std::vector<int64_t> in_order(int64_t count) {
  std::vector<int64_t> places(count);
  std::iota(places.begin(), places.end(), 0);
  return places;
}

std::vector<int64_t> inverse_of(const std::vector<int64_t>& order) {
  std::vector<int64_t> inverse(order.size());
  for (std::size_t i = 0; i < order.size(); ++i) inverse[order[i]] = static_cast<int64_t>(i);
  return inverse;
}

/// The first two dimensions of a padded batch.
struct PaddedGrid {
  int64_t steps, batch;
  bool batch_first;

  /// The place in it of each packed row, where the `i`-th longest sequence is at `order[i]`.
  std::vector<int64_t> places(const std::vector<int64_t>& starts, const std::vector<int64_t>& order) const {
    std::vector<int64_t> found;
    found.reserve(starts.back());
    for (int64_t t = 0; t + 1 < std::ssize(starts); ++t)
      for (int64_t i = 0; i < starts[t + 1] - starts[t]; ++i)
        found.push_back(batch_first ? order[i] * steps + t : t * batch + order[i]);
    return found;
  }

  /// With the dimensions of `rows` after its first.
  Shape shape_for(In rows) const {
    Shape shape = rows.shape();
    shape[0] = batch_first ? steps : batch;
    shape.insert_at(0, batch_first ? batch : steps);
    return shape;
  }
};

PaddedGrid grid_of(const char* operation, In padded, In lengths, bool batch_first) {
  if (padded.ndim() < 2) fail<DimensionError>("{}: shape {} is not that of a padded batch", operation, padded.shape());
  const PaddedGrid grid{padded.size(batch_first ? 1 : 0), padded.size(batch_first ? 0 : 1), batch_first};
  if (lengths.shape() != Shape{grid.batch})
    fail<ShapeError>("{}: lengths has shape {}, but there are {} sequences", operation, lengths.shape(), grid.batch);
  return grid;
}

/// A new tensor that rows of the `sources` can be written to.
template <class Sources>
Tensor padding_for(const char* operation, In like, const Shape& shape, Scalar value, const Sources& sources) {
  check_shape(operation, shape);
  return row_major_copy(batched_like(like.new_full({}, value), sources).expand(shape));
}

}  // namespace

PackedSequence pack_padded_sequence(In input, In lengths, PackOptions options) {
  constexpr const char* kName = "pack_padded_sequence";
  const PaddedGrid grid = grid_of(kName, input, lengths, options.batch_first);
  if (input.numel() == 0) fail<ShapeError>("{}: cannot pack an empty tensor of shape {}", kName, input.shape());
  const std::vector<int64_t> steps = read_lengths(kName, "lengths", lengths.to(int64), 1, grid.steps);
  if (options.enforce_sorted && !std::ranges::is_sorted(steps, std::greater()))
    fail<ValueError>("{}: the lengths must not rise, unless enforce_sorted is false", kName);
  std::vector<int64_t> order = in_order(grid.batch);
  std::ranges::stable_sort(order, std::greater(), [&](int64_t b) { return steps[b]; });

  std::vector<int64_t> sizes, starts{0};
  for (int64_t t = 0, active = grid.batch; t < steps[order[0]]; ++t) {
    while (steps[order[active - 1]] <= t) --active;
    sizes.push_back(active);
    starts.push_back(starts.back() + active);
  }
  const Tensor data = input.flatten(0, 1).index_select(0, beside(input, grid.places(starts, order)));
  if (options.enforce_sorted) return {data, on_cpu(sizes)};
  return {data, on_cpu(sizes), beside(input, order), beside(input, inverse_of(order))};
}

PaddedSequences pad_packed_sequence(const PackedSequence& sequence, const PadPackedOptions& options) {
  constexpr const char* kName = "pad_packed_sequence";
  const std::vector<int64_t> starts = starts_of_steps(kName, sequence);
  const int64_t longest = std::ssize(starts) - 1;
  const PaddedGrid grid{options.total_length.value_or(longest), starts[1], options.batch_first};
  if (grid.steps < longest)
    fail<ValueError>("{}: a total_length of {} is less than the longest sequence's {}", kName, grid.steps, longest);
  std::vector<int64_t> order = in_order(grid.batch);
  if (sequence.unsorted_indices.defined()) {
    const auto ranks = read_lengths(kName, "unsorted_indices", sequence.unsorted_indices, 0, grid.batch - 1);
    order = inverse_of(ranks);
    for (int64_t i = 0; i < grid.batch; ++i)
      if (ranks[order[i]] != i) fail<ValueError>("{}: unsorted_indices is not a permutation, and lacks {}", kName, i);
  }
  std::vector<int64_t> lengths(grid.batch);
  for (int64_t t = 0; t < longest; ++t)
    for (int64_t i = 0; i < starts[t + 1] - starts[t]; ++i) ++lengths[order[i]];

  In data = sequence.data;
  const Tensor padded = padding_for(kName, data, grid.shape_for(data), options.padding_value, data);
  padded.flatten(0, 1).index_put_({beside(data, grid.places(starts, order))}, data);
  return {padded, on_cpu(lengths)};
}

Tensor pad_sequence(const std::vector<Tensor>& sequences, const PadSequenceOptions& options) {
  constexpr const char* kName = "pad_sequence";
  if (sequences.empty()) fail<ValueError>("{}: there are no sequences", kName);
  if (options.padding_side != "right" && options.padding_side != "left")
    fail<ValueError>(R"({}: padding_side must be "right" or "left", not "{}")", kName, options.padding_side);
  PaddedGrid grid{0, std::ssize(sequences), options.batch_first};
  for (In x : sequences) {
    if (x.ndim() == 0) fail<DimensionError>("{}: a sequence has no dimensions", kName);
    grid.steps = std::max(grid.steps, x.size(0));
  }
  Tensor padded = padding_for(kName, sequences[0], grid.shape_for(sequences[0]), options.padding_value, sequences);
  for (int64_t b = 0; b < grid.batch; ++b) {
    In x = sequences[b];
    const int64_t first = options.padding_side == "left" ? grid.steps - x.size(0) : 0;
    const Tensor place = padded.select(options.batch_first ? 0 : 1, b).narrow(0, first, x.size(0));
    if (!broadcasts_to(x.shape(), place.shape()))
      fail<ShapeError>("{}: shapes {} and {} differ after their first size", kName, sequences[0].shape(), x.shape());
    place.copy_(x);
  }
  return padded;
}

std::vector<Tensor> unpad_sequence(In padded_sequences, In lengths, Flag batch_first) {
  constexpr const char* kName = "unpad_sequence";
  const PaddedGrid grid = grid_of(kName, padded_sequences, lengths, batch_first);
  std::vector<Tensor> sequences;
  for (const int64_t length : read_lengths(kName, "lengths", lengths, 0, INT64_MAX)) {
    const Tensor whole = padded_sequences.select(batch_first ? 0 : 1, std::ssize(sequences));
    sequences.push_back(row_major_copy(whole.narrow(0, 0, std::min(length, grid.steps))));
  }
  return sequences;
}

PackedSequence pack_sequence(const std::vector<Tensor>& sequences, Flag enforce_sorted) {
  const Tensor padded = pad_sequence(sequences, {.batch_first = true});
  std::vector<int64_t> lengths;
  lengths.reserve(sequences.size());
  for (In x : sequences) lengths.push_back(x.size(0));
  return pack_padded_sequence(padded, on_cpu(lengths), {true, enforce_sorted});
}

std::vector<Tensor> unpack_sequence(const PackedSequence& packed_sequences) {
  const auto [padded, lengths] = pad_packed_sequence(packed_sequences, {.batch_first = true});
  return unpad_sequence(padded, lengths, true);
}

}  // namespace utils::rnn
}  // namespace plait::nn
