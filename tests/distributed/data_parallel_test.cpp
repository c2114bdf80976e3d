// Each test trains a model on the ranks, and beside it a copy that sees all of their data.

#include "distributed/world.hpp"
#include "support/environment.hpp"

namespace plait::test {
namespace {

using nn::parallel::DistributedDataParallel;

/// Has a branch that only some calls take, one that none does, and a weight that is used twice.
struct Branching : nn::Module {
  nn::Linear first = register_module("first", nn::Linear(6, 20));
  nn::Linear side = register_module("side", nn::Linear(20, 20));
  nn::Linear idle = register_module("idle", nn::Linear(20, 20));
  nn::Linear twice = register_module("twice", nn::Linear(20, 20));
  nn::Linear last = register_module("last", nn::Linear(20, 3));

  Tensor forward(const Tensor& x, bool takes_side) const {
    const Tensor hidden = twice(first(x).tanh()).tanh();
    return last(twice(takes_side ? hidden + side(hidden) : hidden));
  }
};

class DataParallel : public World {
 protected:
  template <class M>
  static M seeded(int seed) {
    manual_seed(seed);
    return M();
  }

  /// The same on whichever rank asks.
  static Tensor batch(int owner, int step) { return randn({4, 6}, {.generator = Generator(100 * step + owner)}); }

  void expect_gradients(const nn::Module& model, const nn::Module& reference) const {
    for (const auto& [name, expected] : reference.named_parameters()) {
      const Tensor gradient = model.named_parameters().at(name).grad();
      EXPECT_EQ(gradient.defined(), expected.grad().defined()) << name;
      if (!gradient.defined() || !expected.grad().defined()) continue;
      EXPECT_TRUE(allclose(gradient, expected.grad(), {.rtol = 1e-5, .atol = 1e-5})) << name;
      EXPECT_TRUE(is_shared(gradient)) << name;
    }
  }

  // Each rank starts from other weights, and the reference from rank 0's. Small buckets make many.
  DistributedDataParallel<Branching> model{seeded<Branching>(rank), {.bucket_cap_mb = 0.001}};
  Branching reference = seeded<Branching>(0);
};

TEST_F(DataParallel, TrainsAsOneProcessDoesOnTheJoinedBatchOnAnyDevice) {
  optim::AdamW optimizer(model.parameters(), {.lr = 0.01}), alone(reference.parameters(), {.lr = 0.01});
  for (int step = 0; step < 10; ++step) {
    std::vector<Tensor> batches(ranks);
    for (int owner = 0; owner < ranks; ++owner) batches[owner] = batch(owner, step);
    model(batches[rank], true).square().mean().backward();
    reference.forward(cat(batches), true).square().mean().backward();
    for (optim::AdamW* each : {&optimizer, &alone}) {
      each->step();
      each->zero_grad();
    }
  }
  for (const auto& [name, expected] : reference.named_parameters()) {
    const Tensor weight = model.state_dict().at("module." + name);
    EXPECT_EQ(weight.device(), test_device());
    EXPECT_TRUE(is_shared(weight)) << name;
    EXPECT_TRUE(allclose(weight, expected, {.rtol = 0, .atol = 1e-5})) << name;
  }
}

TEST_F(DataParallel, RanksMayUseDifferentParameters) {
  for (int user = 0; user <= ranks; ++user) {
    model.zero_grad();
    reference.zero_grad();
    model(batch(rank, user), rank == user).sum().backward();
    for (int owner = 0; owner < ranks; ++owner)
      (reference.forward(batch(owner, user), owner == user).sum() / ranks).backward();
    expect_gradients(model.module, reference);
    EXPECT_EQ(model.module.side.weight.grad().defined(), user < ranks);
  }
}

TEST_F(DataParallel, GradientsAccumulateWithoutCommunication) {
  // The ranks take different numbers of steps, so any communication would be an error. Only those use the branch.
  for (int step = 0; step <= rank; ++step) {
    const auto local = model.no_sync();
    model(batch(rank, step), true).sum().backward();
  }
  distributed::barrier();
  model(batch(rank, 9), false).sum().backward();
  for (int owner = 0; owner < ranks; ++owner) {
    for (int step = 0; step <= owner; ++step) (reference.forward(batch(owner, step), true).sum() / ranks).backward();
    (reference.forward(batch(owner, 9), false).sum() / ranks).backward();
  }
  expect_gradients(model.module, reference);
}

TEST_F(DataParallel, EveryKindOfPassIsAveraged) {
  const auto passes = [](const Tensor& y, const Tensor& weight, const Tensor& x, double share) {
    (y.sum() * share).backward({}, {.retain_graph = true});
    autograd::backward({y.square().sum() * share}, {.retain_graph = true, .inputs = {weight}});
    const Tensor slope = autograd::grad({y.sum()}, {x}, {.create_graph = true})[0];
    (slope.square().sum() * share).backward();
  };
  const Tensor x = batch(rank, 0).requires_grad_();
  passes(model(x, true), model.module.first.weight, x, 1);
  for (int owner = 0; owner < ranks; ++owner) {
    const Tensor theirs = batch(owner, 0).requires_grad_();
    passes(reference.forward(theirs, true), reference.first.weight, theirs, 1.0 / ranks);
  }
  expect_gradients(model.module, reference);
}

TEST_F(DataParallel, OneCallOutsideNoSyncIsEnoughToAverageAPass) {
  const Tensor outside = model(batch(rank, 0), true).sum();
  Tensor inside;
  {
    const auto local = model.no_sync();
    inside = model(batch(rank, 1), true).sum();
  }
  (outside + inside).backward();
  for (int owner = 0; owner < ranks; ++owner)
    (reference.forward(cat({batch(owner, 0), batch(owner, 1)}), true).sum() / ranks).backward();
  expect_gradients(model.module, reference);
}

TEST_F(DataParallel, PassesThatTrainNothingTogetherStayLocal) {
  model(batch(rank, 0), true).sum().backward();
  if (rank == 0) {
    model.module.forward(batch(0, 1), true).sum().backward();
    const Tensor x = batch(0, 1).requires_grad_();
    autograd::backward({model(x, true).sum()}, {.inputs = {x}});
    EXPECT_TRUE(x.grad().defined());
  }
  // Any bucket would meet this, and both would fail.
  distributed::barrier();
}

TEST_F(DataParallel, APenaltyOnAGradientIsAveragedThoughItMeetsNoOperationOfTheCall) {
  const DistributedDataParallel linear(nn::Linear(6, 1, {.bias = false}));
  const Tensor x = ones({1, 6}).requires_grad_();
  (autograd::grad({linear(x)}, {x}, {.create_graph = true})[0].sum() * (1 + rank)).backward();
  EXPECT_TRUE(allclose(linear.module.weight.grad(), full({1, 6}, (1 + ranks) / 2.0)));
}

TEST_F(DataParallel, ParametersMayBeFrozenAndThawed) {
  for (const bool trains : {false, true}) {
    for (const Branching* each : {&model.module, &reference}) {
      each->zero_grad();
      each->twice.requires_grad_(trains);
    }
    model(batch(rank, 0), true).sum().backward();
    for (int owner = 0; owner < ranks; ++owner) (reference.forward(batch(owner, 0), true).sum() / ranks).backward();
    expect_gradients(model.module, reference);
  }
}

/// Runs a layer again in its gradient, with a backward pass of its own.
struct Recomputed : autograd::Function<Recomputed> {
  static Tensor forward(autograd::Context& context, const Tensor& x, const nn::Linear* layer) {
    context.save_for_backward({x});
    context.saved_data["layer"] = layer;
    return (*layer)(x);
  }
  static std::vector<Tensor> backward(autograd::Context& context, const std::vector<Tensor>& gradients) {
    const EnableGrad recording;
    const Tensor x = context.saved_tensors()[0].detach().requires_grad_();
    (*std::any_cast<const nn::Linear*>(context.saved_data["layer"]))(x).backward(gradients[0]);
    return {x.grad(), {}};
  }
};

TEST_F(DataParallel, APassInsideAGradientIsNotLost) {
  struct Inner : Branching {
    Tensor operator()(const Tensor& x, bool recomputes) const {
      const Tensor hidden = twice(first(x));
      return twice(recomputes ? Recomputed::apply(hidden, &side) : side(hidden)).matmul(last.weight.t()) + last.bias;
    }
  };
  const DistributedDataParallel nested(seeded<Inner>(rank), {.bucket_cap_mb = 0.001});
  const auto plain = seeded<Inner>(0);
  for (int step = 0; step < 2; ++step) {
    nested(batch(rank, step), rank == 0).sum().backward();
    for (int owner = 0; owner < ranks; ++owner) (plain(batch(owner, step), false).sum() / ranks).backward();
    expect_gradients(nested.module, plain);
  }
}

TEST_F(DataParallel, ARankMayUseNoParameterAtAll) {
  struct Optional : nn::Module {
    Tensor& gain = register_parameter("gain", ones({6}));
    std::pair<Tensor, int> operator()(const Tensor& x, bool scales) const { return {scales ? x * gain : x * 2, 0}; }
  };
  const DistributedDataParallel optional{Optional()};
  optional(ones({6}).requires_grad_(), rank == 0).first.sum().backward();
  EXPECT_TRUE(equal(optional.module.gain.grad(), ones({6}) / ranks));
}

TEST_F(DataParallel, TwoModelsShareAPass) {
  const DistributedDataParallel second(seeded<Branching>(50 + rank), {.bucket_cap_mb = 0.001});
  const auto second_reference = seeded<Branching>(50);
  const auto loss = [&](const auto& a, const auto& b, int owner) {
    const Tensor x = batch(owner, 0);
    // The ranks record the two in opposite orders.
    const Tensor early = owner % 2 == 0 ? a(x) : b(x), late = owner % 2 == 0 ? b(x) : a(x);
    return (early * late).sum();
  };
  loss([&](const Tensor& x) { return model(x, rank == 0); }, [&](const Tensor& x) { return second(x, true); }, rank)
      .backward();
  for (int owner = 0; owner < ranks; ++owner)
    (loss([&](const Tensor& x) { return reference.forward(x, owner == 0); },
          [&](const Tensor& x) { return second_reference.forward(x, true); }, owner) /
     ranks)
        .backward();
  expect_gradients(model.module, reference);
  expect_gradients(second.module, second_reference);
}

TEST_F(DataParallel, BuffersFollowRank0UnlessTold) {
  for (const bool follows : {true, false}) {
    const nn::BatchNorm1d norm(6), first(6);
    norm.running_var.fill_(1 + rank);
    const DistributedDataParallel parallel(norm, {.broadcast_buffers = follows});
    EXPECT_TRUE((norm.running_var == 1).all());
    parallel(batch(rank, 0)).square().sum().backward();
    (void)first(batch(follows ? 0 : rank, 0));
    EXPECT_TRUE(equal(norm.running_mean, first.running_mean));
  }
}

TEST_F(DataParallel, HalfPrecisionIsSummedInFloat32) {
  struct Mixed : nn::Module {
    Tensor& half = register_parameter("half", ones({3}, {float16}));
    Tensor& wide = register_parameter("wide", ones({3}, {float64}));
    Tensor operator()(double slope) const { return (half.to(float64) * 60000 + wide * slope).sum(); }
  };
  const DistributedDataParallel mixed{Mixed()};
  mixed(1 + 0x1p-40).backward();
  EXPECT_EQ(mixed.module.half.grad().to_vector<double>(), std::vector(3, 60000.0));
  EXPECT_EQ(mixed.module.wide.grad().to_vector<double>(), std::vector(3, 1 + 0x1p-40));
}

TEST_F(DataParallel, ModelsThatDifferAreRefusedOnEveryRank) {
  EXPECT_THROW(DistributedDataParallel(nn::Linear(2, 2), {.bucket_cap_mb = 0}), ValueError);
  if (ranks == 1) return;
  const auto error = [](const auto& call) { return message_of<DistributedError>(call); };
  EXPECT_TRUE(
      has(error([&] { DistributedDataParallel(nn::Linear(2, rank == 1 ? 3 : 2)); }), "'weight', float32 [3, 2]"));
  EXPECT_TRUE(has(error([&] { DistributedDataParallel(nn::Linear(2, 2, {.bias = rank != 1})); }), "1 parameters"));

  model.module.last.bias.requires_grad_(rank != 1);
  EXPECT_TRUE(has(error([&] { model(batch(rank, 0), true).sum().backward(); }), "bucket 1 of"));
  model.module.requires_grad_();
  model.zero_grad();
  model(batch(rank, 0), true).sum().backward();
  EXPECT_TRUE(is_shared(model.module.first.weight.grad()));
}

}  // namespace
}  // namespace plait::test
