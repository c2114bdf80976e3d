// Recurrent layers, packed sequences, and the functions of plait.nn.functional that take sequences or bags.

#include <nanobind/stl/pair.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include <plait/factories.hpp>
#include <plait/nn/ctc.hpp>
#include <plait/nn/embedding_bag.hpp>
#include <plait/nn/transformer.hpp>

#include "core/fail.hpp"
#include "define.hpp"
#include "nn/sequences/shared.hpp"
#include "nn/shared.hpp"

namespace plait::python {
namespace {

namespace rnn = nn::utils::rnn;
using Perhaps = Maybe<Tensor>;
using Lengths = const std::variant<std::vector<std::int64_t>, Tensor>&;
/// The fields of a PackedSequence.
using PackedFields = std::tuple<Tensor, std::optional<Tensor>, std::optional<Tensor>, std::optional<Tensor>>;

Tensor if_given(Perhaps x) { return x.value_or(Tensor()); }

Tensor lengths_tensor(Lengths lengths) {
  return lengths.index() == 1 ? std::get<1>(lengths) : tensor(std::get<0>(lengths), {.device = Device()});
}

rnn::PackedSequence packed_of(const PackedFields& fields) {
  const auto& [data, batch_sizes, sorted, unsorted] = fields;
  return {data, if_given(batch_sizes), if_given(sorted), if_given(unsorted)};
}

auto fields_of(const rnn::PackedSequence& packed) {
  return std::tuple(packed.data, packed.batch_sizes, packed.sorted_indices, packed.unsorted_indices);
}

void bind_recurrent_layers(nb::module_& module) {
  const nb::call_guard<MayReleaseGil> guard;
  module.def("check_layer_count", [](const char* name, Dim count) { nn::check_layer_count(name, count); });
  module.def("rnn_mode", &nn::rnn_mode);
  module.def(
      "draw_weights", [](std::string_view mode, Dim input_size, Dim hidden_size, Dim layers, bool bias, double dropout,
                         bool bidirectional, Dim proj_size, Maybe<Device> device, Maybe<DType> dtype) {
        return nn::draw_recurrent_weights(mode, input_size, hidden_size,
                                          {layers, {}, bias, false, dropout, bidirectional, proj_size, dtype, device});
      });
  module.def(
      "run_stack",
      [](std::string_view mode, const Tensors& weights, bool bidirectional, bool batch_first, double dropout,
         const PackedFields& input, Perhaps h, Perhaps c) {
        const auto [output, state] = nn::run_stack({mode, weights, bidirectional, batch_first, dropout},
                                                   packed_of(input), {if_given(h), if_given(c)});
        return std::tuple(output, state.h, state.c);
      },
      guard);
  module.def(
      "run_cell",
      [](std::string_view mode, const Tensors& weights, In input, Perhaps h, Perhaps c) {
        const nn::LSTMState state = nn::run_cell(mode, weights, input, {if_given(h), if_given(c)});
        return std::pair(state.h, state.c);
      },
      guard);
}

void bind_packing(nb::module_& module) {
  const nb::call_guard<MayReleaseGil> guard;
  module.def(
      "pack_padded_sequence",
      [](In input, Lengths lengths, bool batch_first, bool enforce_sorted) {
        return fields_of(rnn::pack_padded_sequence(input, lengths_tensor(lengths), {batch_first, enforce_sorted}));
      },
      guard);
  module.def(
      "pad_packed_sequence",
      [](const PackedFields& packed, bool batch_first, Scalar value, Maybe<Dim> total_length) {
        const auto [padded, lengths] = rnn::pad_packed_sequence(packed_of(packed), {batch_first, value, total_length});
        return std::pair(padded, lengths);
      },
      guard);
  module.def(
      "pad_sequence",
      [](const Tensors& sequences, bool batch_first, Scalar value, std::string_view side) {
        return rnn::pad_sequence(sequences, {batch_first, value, side});
      },
      guard);
  module.def(
      "unpad_sequence",
      [](In padded, Lengths lengths, bool batch_first) {
        return rnn::unpad_sequence(padded, lengths_tensor(lengths), batch_first);
      },
      guard);
  module.def(
      "pack_sequence",
      [](const Tensors& sequences, bool enforce_sorted) {
        return fields_of(rnn::pack_sequence(sequences, enforce_sorted));
      },
      guard);
  module.def(
      "unpack_sequence", [](const PackedFields& packed) { return rnn::unpack_sequence(packed_of(packed)); }, guard);
}

void bind_attention_masks(nb::module_& module) {
  const nb::call_guard<MayReleaseGil> guard;
  module.def("additive_mask", &nn::additive_mask, guard);
  module.def("is_causal_mask", &nn::is_causal_mask, guard);
  module.def("causal_mask", [](Dim size, Maybe<Device> device, Maybe<DType> dtype) {
    return nn::Transformer::generate_square_subsequent_mask(size, {dtype, device});
  });
}

std::pair<Tensor, std::optional<Tensor>> attend_by_arguments(
    In query, In key, In value, Dim width, Dim heads, Perhaps in_weight, Perhaps in_bias, Perhaps bias_k,
    Perhaps bias_v, bool add_zero_attn, Number dropout, In out_weight, Perhaps out_bias, bool training,
    Perhaps key_padding_mask, bool need_weights, Perhaps attn_mask, bool is_separate, Perhaps q_weight,
    Perhaps k_weight, Perhaps v_weight, Perhaps static_k, Perhaps static_v, bool average, bool is_causal) {
  if (query.size(-1) != width)
    fail<ShapeError>("multi_head_attention_forward: a query of shape {} is not {} wide", query.shape(),
                     std::int64_t{width});
  const nn::AttentionHeads settings{is_separate ? Tensor() : if_given(in_weight),
                                    if_given(q_weight),
                                    if_given(k_weight),
                                    if_given(v_weight),
                                    if_given(in_bias),
                                    if_given(bias_k),
                                    if_given(bias_v),
                                    out_weight,
                                    if_given(out_bias),
                                    heads,
                                    training ? double{dropout} : 0,
                                    add_zero_attn,
                                    false,
                                    if_given(static_k),
                                    if_given(static_v)};
  const auto [output, weights] = nn::functional::multi_head_attention_forward(
      query, key, value, settings, {if_given(key_padding_mask), need_weights, if_given(attn_mask), average, is_causal});
  return {output, weights};
}

}  // namespace

void bind_sequences(Operations& operations, Operations& functional) {
  nb::module_ module = operations.submodule("sequences", "plait._core.sequences").module();
  bind_recurrent_layers(module);
  bind_packing(module);
  bind_attention_masks(module);

  functional.function(
      "ctc_loss",
      "Connectionist temporal classification: minus the log-probability of each target, summed over its alignments. "
      "`log_probs` is `[steps, batch, classes]`, and `targets` is `[batch, longest]` or all the targets end to end. A "
      "mean first divides each loss by the length of its target. An infinite loss has a gradient of zero.",
      +[](In log_probs, In targets, Lengths input_lengths, Lengths target_lengths, Dim blank,
          std::string_view reduction, bool zero_infinity) {
        return nn::functional::ctc_loss(log_probs, targets, lengths_tensor(input_lengths),
                                        lengths_tensor(target_lengths), {blank, std::string(reduction), zero_infinity});
      },
      "log_probs"_a, "targets"_a, "input_lengths"_a, "target_lengths"_a, "blank"_a = 0, "reduction"_a = "mean",
      "zero_infinity"_a = false);
  functional.function(
      "embedding_bag",
      "The sum, mean or maximum of the rows of `weight` in each bag of indices. The bags are the rows of `input`, or "
      "the "
      "stretches of a vector that start at `offsets`. `padding_idx` is in no bag, and an empty bag gives zeros.",
      +[](In input, In weight, Perhaps offsets, Maybe<Number> max_norm, Number p, bool is_scaled, std::string_view mode,
          bool sparse, Perhaps factors, bool include_last_offset, Maybe<Dim> padding) {
        if (sparse) fail<ValueError>("embedding_bag: there are no sparse gradients; leave sparse false");
        return nn::functional::embedding_bag(input, weight,
                                             {if_given(offsets), max_norm, p, is_scaled, std::string(mode),
                                              if_given(factors), include_last_offset, padding});
      },
      "input"_a, "weight"_a.noconvert(), "offsets"_a = nb::none(), "max_norm"_a = nb::none(), "norm_type"_a = 2.0,
      "scale_grad_by_freq"_a = false, "mode"_a = "mean", "sparse"_a = false, "per_sample_weights"_a = nb::none(),
      "include_last_offset"_a = false, "padding_idx"_a = nb::none());
  functional.function(
      "multi_head_attention_forward",
      "What `MultiheadAttention` computes, for inputs of `[length, batch, width]`: the output and, if needed, the "
      "weights. `static_k` and `static_v`, of `[batch * heads, keys, width / heads]`, replace the projected keys and "
      "values.",
      &attend_by_arguments, "query"_a, "key"_a, "value"_a, "embed_dim_to_check"_a, "num_heads"_a,
      "in_proj_weight"_a.none(), "in_proj_bias"_a.none(), "bias_k"_a.none(), "bias_v"_a.none(), "add_zero_attn"_a,
      "dropout_p"_a, "out_proj_weight"_a, "out_proj_bias"_a.none(), "training"_a = true,
      "key_padding_mask"_a = nb::none(), "need_weights"_a = true, "attn_mask"_a = nb::none(),
      "use_separate_proj_weight"_a = false, "q_proj_weight"_a = nb::none(), "k_proj_weight"_a = nb::none(),
      "v_proj_weight"_a = nb::none(), "static_k"_a = nb::none(), "static_v"_a = nb::none(),
      "average_attn_weights"_a = true, "is_causal"_a = false);
}

}  // namespace plait::python
