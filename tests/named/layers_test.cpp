// Named layers against plain ones that have the same state.

#include <gtest/gtest.h>

#include <cmath>

#include "named/axes.hpp"
#include "support/expect.hpp"

namespace plait::test {
namespace {

namespace F = nn::functional;
using In = const Tensor&;

PLAIT_AXIS(Token);
PLAIT_AXIS(Key);
PLAIT_AXIS(Word, 11);
PLAIT_AXIS(Embed, 8);
PLAIT_AXIS(Head, 2);
PLAIT_AXIS(Width, 4);
PLAIT_AXIS(Hidden);

void expect_near(In got, In want, Here here = {}) {
  expect(got.shape() == want.shape() && allclose(got, want, {.rtol = 1e-4, .atol = 1e-5}), here);
}

/// Gives both the same random parameters, and compares their results, gradients and buffers on `x`.
void expect_alike(const nn::Module& named, const nn::Module& plain, In x, const std::function<Tensor(In)>& by_name,
                  const std::function<Tensor(In)>& by_place, Here here = {}) {
  for (const Tensor& parameter : plain.parameters()) parameter.detach().uniform_(-0.7, 0.7);
  named.load_state_dict(plain.state_dict());
  const Tensor first = x.clone().requires_grad_(x.is_floating_point());
  const Tensor second = x.clone().requires_grad_(x.is_floating_point());
  const Tensor got = by_name(first);
  const Tensor want = by_place(second);
  expect_near(got, want, here);
  const Tensor weights = randn(want.shape());
  (got * weights).sum().backward();
  (want * weights).sum().backward();
  if (x.is_floating_point()) expect_near(first.grad(), second.grad(), here);
  for (std::size_t i = 0; i < plain.parameters().size(); ++i)
    expect_near(named.parameters()[i].grad(), plain.parameters()[i].grad(), here);
  for (std::size_t i = 0; i < plain.buffers().size(); ++i) expect_near(named.buffers()[i], plain.buffers()[i], here);
}

using Tokens = Named<float, Batch, Token, Embed>;

struct NamedBlock : nn::Module {
  using Project = nn::NamedLinear<Embed, Head * Width>;
  using Merge = nn::NamedLinear<Head * Width, Embed>;
  using Up = nn::NamedLinear<Embed, Hidden>;
  using Down = nn::NamedLinear<Hidden, Embed>;

  nn::NamedLayerNorm<Embed> norm1 = register_module("norm1", nn::NamedLayerNorm<Embed>());
  Project query = register_module("query", Project());
  Project key = register_module("key", Project({.bias = false}));
  Project value = register_module("value", Project());
  Merge merge = register_module("merge", Merge());
  nn::NamedRMSNorm<Embed> norm2 = register_module("norm2", nn::NamedRMSNorm<Embed>());
  Up up = register_module("up", Up(Hidden(12)));
  Down down = register_module("down", Down({.bias = true}, Hidden(12)));
  nn::NamedDropout drop = register_module("drop", nn::NamedDropout(0.25));

  /// With attention as one call, or spelled out.
  Tokens operator()(const Tokens& x, bool is_fused) const {
    const Tokens h = norm1(x);
    const auto q = query(h);
    const auto attended = [&] {
      if (is_fused)
        return merge(F::scaled_dot_product_attention<Token, Token, Width>(q, key(h), value(h), {.is_causal = true}));
      const auto seen = rename<Token, Key>(h);
      const auto scores = contract<Width>(q, key(seen)) / 2;
      const auto later = positions<Key>(scores) > positions<Token>(scores);
      return merge(contract<Key>(softmax<Key>(masked_fill(scores, later, -INFINITY)), value(seen)));
    };
    const Tokens y = x + drop(attended());
    return y + drop(down(F::gelu(up(norm2(y)))));
  }
};

struct PlainBlock : nn::Layer {
  nn::LayerNorm norm1 = register_module("norm1", nn::LayerNorm(8));
  nn::Linear query = register_module("query", nn::Linear(8, 8));
  nn::Linear key = register_module("key", nn::Linear(8, 8, {.bias = false}));
  nn::Linear value = register_module("value", nn::Linear(8, 8));
  nn::Linear merge = register_module("merge", nn::Linear(8, 8));
  nn::RMSNorm norm2 = register_module("norm2", nn::RMSNorm(8));
  nn::Linear up = register_module("up", nn::Linear(8, 12));
  nn::Linear down = register_module("down", nn::Linear(12, 8));
  nn::Dropout drop = register_module("drop", nn::Dropout(0.25));

  Tensor forward(In x) const override {
    const Tensor h = norm1(x);
    const auto heads = [](In t) { return t.unflatten(2, {2, 4}).transpose(1, 2); };
    const Tensor mixed =
        F::scaled_dot_product_attention(heads(query(h)), heads(key(h)), heads(value(h)), {.is_causal = true});
    const Tensor y = x + drop(merge(mixed.transpose(1, 2).flatten(2)));
    return y + drop(down(F::gelu(up(norm2(y)))));
  }
};

TEST(NamedLayers, ATransformerBlockAgreesWithThePlainOne) {
  for (const bool is_fused : {true, false}) {
    manual_seed(0);
    const NamedBlock named = nn::clone(NamedBlock());
    const PlainBlock plain;
    expect_alike(
        named, plain, randn({3, 5, 8}), [&](In x) { return manual_seed(1), named(Tokens(x), is_fused).tensor(); },
        [&](In x) { return manual_seed(1), plain(x); });
  }
}

TEST(NamedLayers, FindTheirAxesInAnyLayout) {
  manual_seed(0);
  using Mixed = Named<float, Width / 2, pad(Batch, 4), Head, Token, Width % 2>;
  const Tensor x = randn({4, 3, 2, 5});
  {
    const nn::NamedLinear<Head * Width, Row * Col> named;
    const nn::Linear plain(8, 8);
    expect_alike(
        named, plain, x, [&](In t) { return named(Mixed(t)).tensor(); },
        [&](In t) {
          return plain(t.permute({1, 3, 2, 0}).flatten(2)).unflatten(2, {2, 4});
        });
  }
  {
    const nn::NamedLayerNorm<Head * Width> named({.eps = 0.1});
    const nn::LayerNorm plain({2, 4}, {.eps = 0.1});
    expect_alike(
        named, plain, x, [&](In t) { return named(Mixed(t)).tensor(); },
        [&](In t) {
          return plain(t.permute({1, 3, 2, 0})).permute({3, 0, 2, 1});
        });
  }
  {
    const nn::NamedBatchNorm<Head> named;
    const nn::BatchNorm2d plain(2);
    expect_alike(
        named, plain, x, [&](In t) { return named(Mixed(t)).tensor(); },
        [&](In t) { return plain(t.transpose(1, 2)).transpose(1, 2); });
  }
  {
    const nn::NamedBatchNorm<Token> named(Token(5));
    const nn::BatchNorm2d plain(5);
    expect_alike(
        named, plain, x, [&](In t) { return named(Mixed(t)).tensor(); },
        [&](In t) { return plain(t.transpose(1, 3)).transpose(1, 3); });
  }
  {
    const nn::NamedGroupNorm<Batch, Width> named(2);
    const nn::GroupNorm plain(2, 4);
    expect_alike(
        named, plain, x, [&](In t) { return named(Mixed(t)).tensor(); },
        [&](In t) { return plain(t.transpose(0, 1)).transpose(0, 1); });
  }
  const nn::NamedInstanceNorm<Batch, Width> named({.affine = true, .track_running_stats = true});
  const nn::InstanceNorm2d plain(4, {.affine = true, .track_running_stats = true});
  expect_alike(
      named, plain, x, [&](In t) { return named(Mixed(t)).tensor(); },
      [&](In t) { return plain(t.transpose(0, 1)).transpose(0, 1); });
}

TEST(NamedLayers, Embedding) {
  manual_seed(0);
  const nn::NamedEmbedding<Word, Head * Width> named({.padding_idx = 3});
  const nn::Embedding plain(11, 8, {.padding_idx = 3});
  // Padding that is no valid index.
  using Words = Named<std::int64_t, Row, pad(Col, 5)>;
  const Tensor words = tensor({{0, 3, 10, 3, -9}, {7, 7, 1, 2, 99}});
  expect_alike(
      named, plain, words, [&](In t) { return named(Words::from_physical(t)).tensor(); },
      [&](In t) {
        return plain(t.narrow(1, 0, 4)).unflatten(2, {2, 4});
      });
  named.to(float16);
  EXPECT_ERROR(TypeError, named(Words::zeros()), "float16", "float32");
}

TEST(NamedLayers, Functions) {
  manual_seed(0);
  const Matrix x(randn({2, 4}));
  const Named<float, Row> weight(randn({2}));
  const Named<float, Row> bias(randn({2}));
  const auto centred = x - mean<Row>(x);
  const auto normal = centred * rsqrt(mean<Row>(square(centred)) + 0.1);
  const auto unit = x * rsqrt(mean<Row>(square(x)) + 0.1);
  expect_near(F::layer_norm<Row>(x, 0.1).tensor(), normal.tensor());
  expect_near(F::layer_norm<Row>(x, weight, bias, 0.1).tensor(), (normal * weight + bias).tensor());
  expect_near(F::rms_norm<Row>(x, 0.1).tensor(), unit.tensor());
  expect_near(F::rms_norm<Row>(x, weight, 0.1).tensor(), (unit * weight).tensor());
  expect_near(F::rms_norm<Col, Row>(x, x, 0).tensor(), (x * x / sqrt(mean<Row, Col>(x * x))).tensor());
  expect_near(F::normalize<Row>(x, 1).tensor(), (x / sum<Row>(abs(x))).tensor());
  expect_near(log_softmax<Row>(x).tensor(), log(softmax<Row>(x)).tensor());
  expect_near(F::linear<Col>(sum<Row>(x), x, bias).tensor(), (sum<Col>(x * sum<Row>(x)) + bias).tensor());
}

TEST(NamedLayers, AttentionSharesKeysAndTakesMasks) {
  manual_seed(0);
  const Named<float, Token, Head, Width, Batch> q(randn({3, 2, 4, 2}));
  const Named<float, Batch, Key, Width> k(randn({2, 5, 4}));
  const Named<float, Width, pad(Key, 4), Batch> v(randn({4, 5, 2}));
  const Named<float, Key, Head> bias(randn({5, 2}));
  const auto seen = positions<Key>(k) != positions<Token>(q);
  const auto scores = contract<Width>(q, k) * 0.3;
  const auto expect_mix = [&](const auto& got, const auto& biased) {
    expect(allclose(got, contract<Key>(softmax<Key>(biased), v), {.atol = 1e-5}));
  };
  expect_mix(F::scaled_dot_product_attention<Token, Key, Width>(q, k, v, {.scale = 0.3}), scores);
  expect_mix(F::scaled_dot_product_attention<Token, Key, Width>(q, k, v, bias, {.scale = 0.3}), scores + bias);
  expect_mix(F::scaled_dot_product_attention<Token, Key, Width>(q, k, v, seen, {.scale = 0.3}),
             where(seen, scores, -INFINITY));
}

TEST(NamedLayers, KeepTheirTypeUnderAutocastAndRunHooks) {
  const nn::NamedLinear<Col, Col> layer;
  int calls = 0;
  layer.register_forward_hook([&calls](In, In y) { return ++calls == 1 ? y : y.t(); });
  const Autocast mixed(test_device(), {bfloat16});
  expect(layer(one_to_eight()).tensor().dtype() == float32);
  EXPECT_ERROR(ShapeError, layer(one_to_eight()), "NamedLinear", "[4, 2]", "[2, 4]");
}

TEST(NamedLayers, AWrongExtentNamesItsAxis) {
  const auto x = Named<float, Batch, Token>::zeros(Batch(2), Token(3));
  const auto three = Named<float, Batch>::zeros(Batch(3));
  EXPECT_ERROR(ShapeError, (nn::NamedLinear<Batch * Token, Row>(Batch(3), Token(2))(x)), "Batch", "2", "3");
  EXPECT_ERROR(ShapeError, (nn::NamedLinear<Batch, Row>(Batch(-1))), "Batch", "-1");
  EXPECT_ERROR(ShapeError, nn::NamedLayerNorm<Token>(Token(4))(x), "Token", "3", "4");
  EXPECT_ERROR(ShapeError, nn::NamedBatchNorm<Token>(Token(4))(x), "Token", "3", "4");
  EXPECT_ERROR(ShapeError, F::rms_norm<Batch>(x, three), "Batch", "2", "3");
  EXPECT_ERROR(ShapeError, (rename<Token, Col>(x)), "Token", "3", "Col", "4");
}

}  // namespace
}  // namespace plait::test
