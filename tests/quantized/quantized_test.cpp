// Quantised tensors through the C++ interface, on any device. The Python tests check the CPU's decoding against the
// gguf package, so here it is the reference.

#include <gtest/gtest.h>

#include <sstream>
#include <thread>

#include <plait/plait.hpp>

#include "support/expect.hpp"

namespace plait::test {
namespace {

namespace F = nn::functional;

struct FormatSizes {
  BlockFormat format;
  int64_t length, bytes;
};
using enum BlockFormat;
constexpr FormatSizes kFormats[] = {{q4_0, 32, 18},   {q4_1, 32, 20},   {q5_0, 32, 22},   {q5_1, 32, 24},
                                    {q8_0, 32, 34},   {q2_k, 256, 84},  {q3_k, 256, 110}, {q4_k, 256, 144},
                                    {q5_k, 256, 176}, {q6_k, 256, 210}, {iq4_nl, 32, 18}};

/// On the CPU. Wherever a block has a float16, its high byte keeps that finite.
QuantizedTensor random_blocks(const FormatSizes& sizes, int64_t rows, int64_t columns) {
  const int64_t count = (columns + sizes.length - 1) / sizes.length;
  const Tensor bytes = randint(0, 256, {rows, count, sizes.bytes}, {uint8, Device()});
  for (const int64_t high : {int64_t{1}, int64_t{3}, sizes.bytes - 3, sizes.bytes - 1})
    bytes.select(2, high).copy_((bytes.select(2, high) & 0x87) | 0x20);
  return QuantizedTensor::from_blocks(bytes.flatten(1), sizes.format, {rows, columns});
}

Tensor drawn(const Shape& shape) { return randn(shape, {.device = Device()}); }
Tensor there(const Tensor& x) { return x.to(test_device()); }
Tensor exactly(const Tensor& x) { return x.detach().cpu().to(float64); }

/// Each of `x` may be off by `step` times the largest in its row.
void expect_product(const Tensor& y, const Tensor& x, const Tensor& weight, const Tensor& bias, double step,
                    Here here = {}) {
  const Tensor a = exactly(x), w = exactly(weight), want = matmul(a, w.t()) + exactly(bias);
  const Tensor bound = a.abs().amax(-1, true) * w.abs().sum(1) * step + 1e-5;
  expect(y.shape() == want.shape() && ((exactly(y) - want).abs() <= bound).all().item<bool>(), here);
}

TEST(QuantizedProducts, DecodeAndMultiplyInEveryFormat) {
  for (const FormatSizes& sizes : kFormats) {
    if (!is_sampled(to_string(sizes.format))) continue;
    SCOPED_TRACE(to_string(sizes.format));
    const QuantizedTensor host = random_blocks(sizes, 75, 2 * sizes.length + 7);
    const Tensor plain = host.dequantize(), weight = there(host), bias = drawn({70});
    expect(equal(dequantize(weight).cpu(), plain));
    for (const int64_t rows : {1, 6, 70}) {
      const Tensor x = drawn({rows, plain.size(1)});
      expect_product(F::linear(there(x), weight.narrow(0, 3, 70), there(bias)), x, plain.narrow(0, 3, 70), bias,
                     on_gpu() ? 1e-6 : 1.0 / 250);
    }
    expect(equal(QuantizedTensor(weight).blocks().cpu(), host.blocks()) && equal(dequantize(weight).cpu(), plain));
  }
}

TEST(QuantizedProducts, TakeHalfPrecisionWeightsAsTheyLie) {
  for (const DType dtype : {float16, bfloat16}) {
    if (dtype == bfloat16 && !is_sampled("weights of bfloat16")) continue;
    for (const Shape& sizes : {Shape{1, 70, 130}, {3, 2, 5}, {5, 33, 2100}, {67, 130, 300}, {40, 1, 64}}) {
      const Tensor x = drawn({sizes[0], sizes[2]}), weight = drawn({sizes[1], sizes[2]}).to(dtype),
                   bias = drawn({sizes[1]});
      expect_product(F::linear(there(x), there(weight), there(bias)), x, weight, bias, 1e-6);
      expect_product(F::linear(there(x), there(weight.t().contiguous()).t(), there(bias)), x, weight, bias, 1e-6);
    }
  }
}

TEST(Quantized, GivesTheGradientsOfTheDecodedWeight) {
  const QuantizedTensor weight = quantize(there(drawn({1300, 900})), 4);
  const Tensor x = there(drawn({2, 3, 900})).requires_grad_(), bias = there(drawn({1300})).requires_grad_();
  const Tensor g = there(drawn({2, 3, 1300}));
  F::linear(x, weight, bias).backward(g);
  expect_product(x.grad(), g, weight.dequantize().t(), zeros({}), 1e-6);
  expect(allclose(exactly(bias.grad()), exactly(g).sum({0, 1}), {.atol = 1e-5}));
}

TEST(Quantized, LooksUpRowsBeforeAndAfterAProduct) {
  const QuantizedTensor table = quantize(there(drawn({40, 50})));
  const Tensor places = tensor({39, 0, 17, 17}).view({2, 2}), want = F::embedding(places, table.dequantize());
  for (int products = 0; products < 2; ++products) {
    expect(equal(F::embedding(places, table), want));
    EXPECT_ERROR(IndexError, F::embedding(places + 1, table).cpu(), "embedding", "40");
    eval(F::linear(ones({50}), table));
  }
}

TEST(Quantized, RefusesWhatWouldReadOrWriteItsElements) {
  const QuantizedTensor weight = quantize(ones({4, 32}));
  EXPECT_ERROR(TypeError, weight + 1, "dequantize()");
  EXPECT_ERROR(TypeError, weight.zero_(), "dequantize()");
  EXPECT_ERROR(TypeError, weight.requires_grad_(), "cannot be trained");
  EXPECT_ERROR(TypeError, QuantizedTensor(ones({2})), "not quantised");
  EXPECT_ERROR(ValueError, quantize(ones({2}), 5), "8 or 4");
  EXPECT_ERROR(ShapeError, QuantizedTensor::from_blocks(weight.blocks(), q4_0, {4, 32}), "[4, 18]", "[4, 34]");
}

TEST(Quantized, ServesManyThreadsFromTheFirstCall) {
  const Tensor plain = there(drawn({500, 256})), x = there(drawn({2, 256})), want = F::linear(x, quantize(plain));
  const Tensor weight = quantize(plain), decoded = dequantize(weight);
  std::vector<std::jthread> threads;
  threads.reserve(4);
  for (int i = 0; i < 4; ++i)
    threads.emplace_back(
        [&, i] { expect(i < 3 ? equal(F::linear(x, weight), want) : equal(dequantize(weight), decoded)); });
}

struct TiedModel : nn::Layer {
  nn::Embedding& table = register_module("table", nn::Embedding(30, 40));
  nn::MultiheadAttention& attention = register_module("attention", nn::MultiheadAttention(40, 4));
  nn::LayerNorm& norm = register_module("norm", nn::LayerNorm({40}));
  nn::Linear& head = register_module("head", nn::Linear(40, 30));

  TiedModel() { head.weight = table.weight; }
  Tensor forward(const Tensor& tokens) const override {
    const Tensor x = table(tokens);
    return head(norm(x + attention(x, x * 2, x).output));
  }
};

TEST(Quantized, ModelsKeepTheirTiesAndSaveAndLoadWhole) {
  const TiedModel model;
  const Tensor tokens = arange(7), before = model(tokens).detach();
  const TensorDict floats = TiedModel(model.clone()).state_dict();
  expect(&nn::quantize(model) == &model);
  const Tensor after = model(tokens).detach();
  expect(model.head.weight.is_same(model.table.weight) && model.named_buffers().size() == 3 &&
         model.parameters().size() == 5);
  expect(!equal(after, before) &&
         (after - before).abs().max().item<double>() < 0.02 * before.abs().max().item<double>());
  expect(equal(TiedModel(model.clone())(tokens), after));

  for (const FileFormat format : {FileFormat::gguf, FileFormat::safetensors, FileFormat::pt}) {
    std::stringstream file;
    save(model.state_dict(), file, {.format = format});
    const TiedModel other;
    other.load_state_dict(load_dict(file));
    expect(is_quantized(other.head.weight) && equal(other(tokens), after));
  }
  model.load_state_dict(floats);
  expect(!is_quantized(model.head.weight) && model.head.weight.requires_grad() && model.buffers().empty() &&
         allclose(model(tokens), before, {.atol = 1e-4}));
}

TEST(Quantized, MetadataKeepsItsTypes) {
  using List = MetadataValue::List;
  const Metadata metadata{{"text", "é"},
                          {"count", 7},
                          {"negative", -7},
                          {"huge", UINT64_MAX},
                          {"real", 0.1},
                          {"flag", true},
                          {"lists", List{List{1, 2}, List{"a"}}}};
  std::stringstream file;
  save(TensorDict{}, file, {.metadata = metadata, .format = FileFormat::gguf});
  const Metadata loaded = load_metadata(file);
  const std::string text = loaded.at("text");
  expect(loaded == metadata && text == "é" && loaded.at("count").integer() == 7 && loaded.at("count").number() == 7);
  EXPECT_EQ((std::ostringstream() << loaded.at("text") << loaded.at("lists")).str(), R"(é[[1, 2], ["a"]])");
  EXPECT_ERROR(TypeError, loaded.at("real").integer(), "a float");
  EXPECT_ERROR(TypeError, save(TensorDict{}, file, {.metadata = metadata, .format = FileFormat::safetensors}),
               "must be a string");
}

}  // namespace
}  // namespace plait::test
