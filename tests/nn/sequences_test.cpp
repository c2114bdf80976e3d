// The C++ classes for sequences. Their numbers are checked more widely in tests/python.

#include <cmath>

#include <gtest/gtest.h>

#include <plait/plait.hpp>

namespace plait::test {
namespace {

namespace rnn = nn::utils::rnn;

bool is_near(const Tensor& a, const Tensor& b) {
  return a.shape() == b.shape() && abs(a - b).max().item<double>() < 1e-5;
}

TEST(Sequences, AnLstmIsItsCellInALoop) {
  const nn::LSTM lstm(3, 4);
  const nn::LSTMCell cell(3, 4);
  for (const auto& [name, weight] : cell.state_dict()) lstm.parameter(name + "_l0").detach().copy_(weight);
  const Tensor x = randn({5, 2, 3});
  nn::LSTMState state;
  for (const Tensor& step : x) state = cell(step, state);
  const auto [output, last] = lstm.clone()(x);
  EXPECT_TRUE(is_near(output[-1], state.h));
  EXPECT_TRUE(is_near(last.c[0], state.c));
  EXPECT_THROW(static_cast<void>(lstm.parameter("weight_ih_l1")), ValueError);
}

TEST(Sequences, APackedSequenceIsReadAsIfAlone) {
  const nn::GRU gru(3, 4, {.num_layers = 2, .bidirectional = true});
  const std::vector sequences{randn({2, 3}), randn({4, 3})};
  const auto [output, h] = gru(rnn::pack_sequence(sequences, false));
  EXPECT_TRUE(is_near(rnn::unpack_sequence(output)[0], gru(sequences[0]).output));
  EXPECT_TRUE(is_near(h.select(1, 0), gru(sequences[0]).state));
  EXPECT_THROW(nn::GRU(3, 4, {.proj_size = 2}), ValueError);
}

TEST(Sequences, AnEncoderLayerIsItsParts) {
  const nn::TransformerEncoderLayer layer(8, 2, {.dim_feedforward = 16, .dropout = 0, .activation = nn::Tanh()});
  const Tensor x = randn({5, 2, 8});
  const Tensor mixed = layer.norm1(x + layer.self_attn(x, x, x).output);
  const Tensor wanted = layer.norm2(mixed + layer.linear2(tanh(layer.linear1(mixed))));
  EXPECT_TRUE(is_near(layer(x), wanted));
  EXPECT_TRUE(is_near(nn::TransformerEncoder(layer, 2)(x), layer(wanted)));
}

TEST(Sequences, ACausalTransformerIgnoresLaterTargets) {
  const nn::Transformer model(8, 2, 1, 2, {.dim_feedforward = 16, .norm_first = true});
  model.eval();
  const Tensor src = randn({5, 2, 8}), tgt = randn({4, 2, 8});
  const nn::Transformer copy = model.clone();
  const Tensor whole = model(src, tgt, {.tgt = {.mask = nn::Transformer::generate_square_subsequent_mask(4)}});
  for (const Tensor& parameter : model.parameters()) parameter.detach().zero_();
  EXPECT_TRUE(is_near(copy(src, tgt.narrow(0, 0, 2), {.tgt = {.is_causal = true}}), whole.narrow(0, 0, 2)));
  EXPECT_TRUE(copy.state_dict().contains("decoder.layers.1.multihead_attn.out_proj.bias"));
}

TEST(Sequences, BagsAndCtc) {
  const nn::EmbeddingBag bag(5, 3, {.mode = "sum"});
  EXPECT_TRUE(is_near(bag(tensor({1, 2, 4}), tensor({0, 2}))[0], bag.weight.narrow(0, 1, 2).sum(0)));
  // Three of the four paths spell the target.
  const Tensor loss = nn::CTCLoss()(full({2, 2}, std::log(0.5)), tensor({1}), tensor(2), tensor(1));
  EXPECT_NEAR(loss.item<double>(), -std::log(0.75), 1e-6);
}

}  // namespace
}  // namespace plait::test
