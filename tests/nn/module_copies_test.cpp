// A module's members, hooks and Lambdas through registering, copying and cloning.

#include <memory>
#include <thread>

#include <gtest/gtest.h>

#include <plait/plait.hpp>

#include "support/expect.hpp"

namespace plait::test {
namespace {

/// `(x * factor * gain + offset)`, by way of a Lambda and a hook that capture `this`.
struct Affine : nn::Layer {
  double factor;
  double offset = 1;
  Tensor& gain = register_parameter("gain", ones({}));
  nn::Lambda scale = register_module("scale", nn::Lambda([this](const Tensor& x) { return x * factor * gain; }));

  explicit Affine(double start = 2) : factor(start) {
    register_forward_hook([&](const Tensor&, const Tensor& y) { return y + offset; });
  }
  Tensor forward(const Tensor& x) const override { return scale(x); }
  std::string extra_repr() const override { return std::to_string(static_cast<int>(factor)); }
};

struct Pair : nn::Layer {
  Affine first = register_module("first", Affine(2));
  Affine& second = register_module("second", Affine(3));
  Tensor forward(const Tensor& x) const override { return second(first(x)); }
};

struct Many : nn::Layer {
  std::vector<Affine> parts;
  Many() {
    for (int i = 0; i < 3; ++i) parts.push_back(register_module(std::to_string(i), Affine(2)));
  }
  Tensor forward(const Tensor& x) const override { return parts[2](parts[1](parts[0](x))); }
};

/// Of an input of 1, once what has gone from the stack is overwritten.
[[gnu::noinline]] double output(const nn::Layer& layer) {
  volatile char junk[16384];
  for (volatile char& byte : junk) byte = 0x7f;
  return layer(ones({})).item<double>();
}

static_assert(!detail::Registrable<Affine&> && detail::Registrable<Affine> && detail::Registrable<const Affine&> &&
              detail::Registrable<nn::Linear&> && detail::Registrable<nn::Sequential&> &&
              detail::Registrable<nn::ReLU&>);

TEST(ModuleCopies, CapturesFollowAModuleIntoEachContainer) {
  const nn::Sequential sequence{Affine(2), nn::Sequential{Affine(3), Pair()}};
  const nn::ModuleList<Affine> list;
  const nn::ModuleDict<Affine> dict;
  Affine& appended = list.append(Affine(2));
  dict.insert("a", Affine(2));
  EXPECT_EQ(output(sequence), (10 * 2 + 1) * 3 + 1);
  appended.factor = 5;
  dict["a"].offset = 7;
  EXPECT_EQ(output(list[0]), 6);
  EXPECT_EQ(output(dict["a"]), 9);
}

TEST(ModuleCopies, APlainMemberThatIsSetLaterIsSeenByEverything) {
  Pair pair;
  pair.first.factor = 4;
  pair.second.offset = 2;
  EXPECT_EQ(output(pair), 5 * 3 + 2);
  EXPECT_NE(to_string(pair).find("(first): Affine(4"), std::string::npos);
  EXPECT_EQ(pair.named_children()[0].second, &pair.first);

  const nn::Sequential sequence;
  Pair copied = sequence.append(Pair());
  copied.first.factor = 6;
  EXPECT_EQ(output(sequence), 7 * 3 + 1);

  Affine given;
  Affine& kept = sequence.append(std::move(given));
  kept.factor = 10;
  EXPECT_EQ(output(sequence), 221);
}

TEST(ModuleCopies, AWrappedModuleIsSetThroughItsWrapper) {
  distributed::init_process_group();
  const nn::parallel::DistributedDataParallel parallel{Pair()};
  parallel.module.first.offset = 0;
  EXPECT_EQ(parallel(ones({})).item<double>(), 7);
}

TEST(ModuleCopies, CapturesOutliveTheObjectThatMadeThem) {
  const auto either = [](bool small) {
    Affine a(2);
    Affine b(3);
    return small ? a : b;
  };
  EXPECT_EQ(output(either(false)), 4);

  std::vector<Pair> pairs;
  for (int i = 0; i < 9; ++i)
    pairs.emplace_back().first.factor = i;  // NOLINT(performance-inefficient-vector-operation)
  for (int i = 0; i < 9; ++i) EXPECT_EQ(output(pairs[i]), (i + 1) * 3 + 1);

  auto original = std::make_unique<Many>();
  Many copy = *original;
  original.reset();
  copy.parts[1].factor = 1;
  EXPECT_EQ(output(copy), 9);
}

TEST(ModuleCopies, AConstSourceIsCopiedAndMayGoFirst) {
  const nn::Sequential sequence;
  {
    const Affine shared(2);
    sequence.append(shared);
    sequence.append(shared);
  }
  EXPECT_EQ(output(sequence), 7);
  EXPECT_EQ(sequence.parameters().size(), 1U);
}

TEST(ModuleCopies, ValuesThatAreCapturedBesideThisStayAsTheyWere) {
  struct Mixed : nn::Layer {
    double factor = 2;
    nn::Linear unused = register_module("unused", nn::Linear(1, 1));
    explicit Mixed(bool negates) {
      const Tensor three = full({}, 3);
      register_forward_hook([negates, this, three, inner = unused](const Tensor&, const Tensor& y) {
        return (negates ? -y : y) * factor * three * inner.weight.numel();
      });
    }
    Tensor forward(const Tensor& x) const override { return x; }
  };
#ifdef __clang__
  GTEST_SKIP() << "Clang cannot tell padding, so this may be refused";
#endif
  EXPECT_EQ(output(nn::Sequential{Mixed(false), Mixed(true), Mixed(false)}), -216);
}

TEST(ModuleCopies, ThreadsPutOneModuleIntoModelsOfTheirOwn) {
  const Pair shared;
  const NoGrad guard;
  std::vector<std::thread> threads;
  threads.reserve(3);
  for (int i = 0; i < 3; ++i)
    threads.emplace_back([&] {
      for (int turn = 0; turn < 20; ++turn) EXPECT_EQ(output(nn::Sequential{shared, Affine(1)}), 11);
    });
  for (std::thread& thread : threads) thread.join();
}

TEST(Parameters, AnAssignedTensorTrainsOrThrows) {
  const nn::Linear layer(2, 1);
  const nn::Sequential model{layer, nn::ReLU()};
  layer.weight = ones({1, 2});
  EXPECT_ERROR(AutogradError, model.parameters(), "0.weight", "requires_grad_");
  EXPECT_ERROR(AutogradError, model(ones({2})), "weight");
  EXPECT_ERROR(AutogradError, layer.forward(ones({2})), "weight");
  EXPECT_ERROR(AutogradError, layer.clone().parameters(), "weight");
  {
    const NoGrad guard;
    expect_close(layer(ones({2})) - layer.bias, {2});
  }
  layer.weight.requires_grad_();
  layer(ones({2})).backward();
  expect_elements(model.parameters()[0].grad(), {1, 1});
  layer.weight.requires_grad_(false);
  EXPECT_EQ(model.parameters().size(), 2U);

  const nn::MultiheadAttention attention(2, 1, {.bias = false});
  attention.out_proj.bias = zeros({2});
  const Tensor x = ones({1, 2});
  EXPECT_ERROR(AutogradError, attention(x, x, x), "bias");
}

TEST(Parameters, OneThatWasFrozenOnPurposeIsTaken) {
  const nn::Linear before(1, 1), after(1, 1), tied(1, 1);
  before.requires_grad_(false);
  before.weight = ones({1, 1});
  after.weight = ones({1, 1});
  after.requires_grad_(false);
  tied.weight = after.weight;
  const nn::Sequential model{before, after, tied};
  model(ones({1})).backward();
  expect(model.parameters().size() == 5 && !tied.weight.requires_grad() && tied.bias.grad().defined());
}

TEST(Clone, HasItsOwnTensorsModeAndHooks) {
  const nn::Sequential model{nn::Linear(2, 2), nn::BatchNorm1d(2), nn::Conv1d(3, 3, 1), nn::ReLU()};
  const Tensor x = randn({3, 2});
  model(x).sum().backward();
  model.eval();
  model.parameters()[1].requires_grad_(false);
  const nn::HookHandle handle = model[3].register_forward_hook([](const Tensor&, const Tensor& y) { return y + 1; });
  const Tensor want = model(x);

  const auto twin = model.clone();
  handle.remove();
  for (const auto& [name, tensor] : model.state_dict()) tensor.fill_(9);
  model.train();
  expect(equal(twin(x), want) && !twin[1].is_training() && to_string(twin) == to_string(model));
  expect(!twin.parameters()[0].grad().defined() && twin.parameters()[0].requires_grad() &&
         !twin.parameters()[1].requires_grad());
  twin.append(nn::Tanh());
  EXPECT_EQ(model.size(), 4);

  const nn::CrossEntropyLoss loss({.weight = ones({2}), .reduction = "sum"});
  const nn::CrossEntropyLoss other = loss.clone();
  other.buffers()[0].mul_(2);
  expect(allclose(other(x, zeros({3}, {int64})), 2 * loss(x, zeros({3}, {int64}))));
}

TEST(Clone, KeepsTiesAndSharedChildren) {
  struct Tied : nn::Module {
    nn::Embedding table = register_module("table", nn::Embedding(3, 2));
    nn::Linear head = register_module("head", nn::Linear(2, 3));
    nn::Sequential twice = register_module("twice", nn::Sequential{head, head});
    nn::MultiheadAttention attention = register_module("attention", nn::MultiheadAttention(2, 1));
    Tensor& row = register_buffer("row", table.weight[1]);
    Tied() { head.weight = table.weight; }
  };
  const Tied model;
  const Tied twin = model.clone();
  expect(twin.head.weight.is_same(twin.table.weight) && !twin.head.weight.is_same(model.head.weight));
  expect(twin.twice.parameters().size() == 2 && twin.twice.parameters()[1].is_same(twin.head.bias));
  expect(twin.attention.out_proj.weight.is_same(twin.named_parameters()["attention.out_proj.weight"]));
  nn::init::constant_(twin.table.weight, 5);
  expect_elements(twin.row, {5, 5});
  expect(!equal(model.row, twin.row));
}

TEST(Clone, MembersAndCapturesReferToTheCopy) {
  auto model = std::make_unique<Pair>();
  model->first.factor = 4;
  Pair twin = nn::clone(*model);
  const auto nested = nn::Sequential{Pair(), Many()}.clone();
  twin.first.offset = 2;
  twin.second.factor = 1;
  nn::init::constant_(twin.second.gain, 10);
  EXPECT_EQ(output(*model), 16);
  model.reset();
  EXPECT_EQ(output(twin), 61);
  EXPECT_EQ(twin.named_children()[0].second, &twin.first);
  twin(ones({})).backward();
  expect_elements(twin.parameters()[1].grad(), {6});
  EXPECT_EQ(output(nested), ((10 * 2 + 1) * 2 + 1) * 2 + 1);
  EXPECT_EQ(output(nested.clone().clone()), output(nested));
}

TEST(Clone, RedirectsWhatIsHeldByValueButNotAStranger) {
  struct ByValue : nn::Layer {
    Tensor gain = register_parameter("gain", ones({}));
    nn::LayerNorm norm = register_module("norm", nn::LayerNorm(1));
    explicit ByValue(const nn::LayerNorm& stranger) {
      register_forward_hook([gain = gain, norm = norm, stranger](const Tensor&, const Tensor& y) {
        return y * gain * norm.weight * stranger.weight;
      });
    }
    Tensor forward(const Tensor& x) const override { return x * gain; }
  };
  const nn::LayerNorm stranger(1);
  const ByValue model(stranger);
  const ByValue twin = model.clone();
  for (const Tensor& parameter : twin.parameters()) nn::init::constant_(parameter, 2);
  nn::init::constant_(stranger.weight, 3);
  EXPECT_EQ(output(twin), 24);
  EXPECT_EQ(output(model), 3);
}

TEST(Clone, RefusesWhatWouldStayShared) {
  struct Handles : nn::Module {
    std::vector<Tensor> weights{register_parameter("weight", ones({1}))};
  };
  struct Pointers : nn::Module {
    std::vector<Affine*> parts{&register_module("part", Affine())};
  };
  struct Unregistered : nn::Module {
    std::vector<nn::Linear> parts{nn::Linear(1, 1)};
  };
  struct Derived : nn::Linear {
    Derived() : Linear(1, 1) {}
  };
  EXPECT_ERROR(ValueError, nn::clone(Handles()), "weight", "Tensor&");
  EXPECT_ERROR(ValueError, nn::clone(Pointers()), "part", "ModuleList");
  EXPECT_ERROR(ValueError, nn::clone(Unregistered()), "Linear", "ModuleList");
  EXPECT_ERROR(TypeError, Derived().clone(), "Derived");
  const Derived derived;
  expect(!nn::clone(derived).weight.is_same(derived.weight));
}

}  // namespace
}  // namespace plait::test
