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

TEST_F(DataParallel, ASynchronisedBatchNormSeesTheJoinedBatch) {
  const auto with_norm = [](const auto& norm) {
    manual_seed(0);
    return nn::Sequential{nn::Linear(6, 5), norm, nn::Tanh(), nn::Linear(5, 2)};
  };
  const nn::SyncBatchNorm norm(5);
  const nn::BatchNorm1d plain(5);
  DistributedDataParallel<nn::Sequential> joined{with_norm(norm), {.bucket_cap_mb = 0.0001}};
  const nn::Sequential alone = with_norm(plain);
  // Rank 1 has no samples.
  std::vector<Tensor> batches(ranks);
  for (int owner = 0; owner < ranks; ++owner) batches[owner] = batch(owner, 0).narrow(0, 0, owner == 1 ? 0 : 4);
  joined(batches[rank]).square().sum().backward();
  (alone(cat(batches)).square().sum() / ranks).backward();
  expect_gradients(joined.module, alone);
  EXPECT_TRUE(allclose(norm.running_mean, plain.running_mean, {.atol = 1e-6}));
  EXPECT_TRUE(allclose(norm.running_var, plain.running_var, {.atol = 1e-6}));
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

/// Scales by a buffer, and then adds its input to that.
struct Drifting : nn::Module {
  Tensor& gain = register_parameter("gain", ones({}));
  Tensor& level = register_buffer("level", zeros({}));

  Tensor operator()(double drift) const {
    Tensor y = gain * level.clone();
    level.add_(drift);
    return y;
  }
};

TEST_F(DataParallel, BuffersComeFromRank0BeforeEachCallThatFollowsOneForTraining) {
  const DistributedDataParallel drifting{Drifting()};
  const auto level_in_call = [&] { return drifting(1 + rank).item<int>(); };
  drifting.module.level.fill_(10 + rank);
  const Tensor first = drifting(1 + rank), second = drifting(1 + rank);
  (first + second).backward();
  EXPECT_EQ(drifting.module.gain.grad().item<int>(), 10 + 11);
  EXPECT_EQ(drifting.module.level.item<int>(), 12 + rank);

  if (rank == 0) drifting.module.level.fill_(20);
  {
    const NoGrad evaluating;
    EXPECT_EQ(level_in_call(), 20);
    EXPECT_EQ(level_in_call(), 21 + rank);
  }
  EXPECT_EQ(level_in_call(), 22 + 2 * rank);
  const auto local = drifting.no_sync();
  EXPECT_EQ(level_in_call(), 23);
  EXPECT_EQ(level_in_call(), 24 + rank);
}

TEST_F(DataParallel, BuffersAreNeverSharedIfToldNotToBe) {
  Drifting own;
  own.level.fill_(rank);
  const DistributedDataParallel drifting(std::move(own), {.broadcast_buffers = false});
  drifting(0).backward();
  EXPECT_EQ(drifting(0).item<int>(), rank);
}

TEST_F(DataParallel, AnyRankMayCallAModelWithBuffersAlone) {
  const DistributedDataParallel drifting{Drifting()};
  for (int loner = 0; loner < ranks; ++loner) {
    drifting(1 + rank).backward();
    for (int call = 0; call < 3 && rank == loner; ++call) {
      const NoGrad evaluating;
      (void)drifting(0);
    }
    distributed::barrier();
    EXPECT_TRUE(is_shared(drifting(1 + rank)));
  }
}

TEST_F(DataParallel, BuffersAreSharedThoughRanksCallModelsInDifferentOrders) {
  const DistributedDataParallel a{Drifting()}, b{Drifting()};
  const Tensor early = (rank == 0 ? a : b)(1 + rank), late = (rank == 0 ? b : a)(1 + rank);
  (early + late).backward();
  EXPECT_EQ(a.module.level.item<int>(), 1);
  EXPECT_EQ(b.module.level.item<int>(), 1);
}

TEST_F(DataParallel, ACallIsAveragedAfterItsModelHasGone) {
  const nn::Linear layer(6, 1, {.bias = false});
  const Tensor mean = full({1, 6}, (1 + ranks) / 2.0);
  const Tensor y = DistributedDataParallel(layer)(full({6}, 1.0 + rank));
  y.backward();
  EXPECT_TRUE(allclose(layer.weight.grad(), mean));

  layer.zero_grad();
  const Tensor x = ones({1, 6}).requires_grad_();
  const Tensor slope = autograd::grad({DistributedDataParallel(layer)(x)}, {x}, {.create_graph = true})[0];
  (slope.sum() * (1 + rank)).backward();
  EXPECT_TRUE(allclose(layer.weight.grad(), mean));
}

/// Returns what `pack` makes of its parameter, and computes nothing.
struct Packing : nn::Module {
  Tensor& gain = register_parameter("gain", ones({}));

  template <class Pack>
  auto operator()(const Pack& pack) const {
    return pack(gain);
  }
};

TEST_F(DataParallel, AReturnedParameterIsAveragedAfterItsModelHasGone) {
  const auto gradient = [&](const auto& pack, const auto& unpack) {
    Tensor gain;
    const auto result = [&] {
      const DistributedDataParallel packing{Packing()};
      gain = packing.module.gain;
      return packing(pack);
    }();
    (unpack(result) * (1 + rank)).backward();
    return gain.grad().item<double>();
  };
  const double mean = (1 + ranks) / 2.0;
  EXPECT_EQ(gradient([](const Tensor& p) { return p; }, std::identity()), mean);
  EXPECT_EQ(gradient([](const Tensor& p) { return std::tuple(std::vector{true}, std::pair(Tensor(), std::vector{p})); },
                     [](const auto& parts) { return std::get<1>(parts).second[0]; }),
            mean);
  EXPECT_EQ(gradient(
                [](const Tensor& p) {
                  return TensorDict{{"p", p}};
                },
                [](const auto& all) { return all["p"]; }),
            mean);

  const DistributedDataParallel packing{Packing()};
  (void)packing([](Tensor& p) { return std::tie(p); });
  EXPECT_TRUE(packing.module.gain.is_leaf());
}

TEST_F(DataParallel, ARankWhoseCallReturnsItsInputOwesItsZeros) {
  const DistributedDataParallel packing{Packing()};
  const Tensor x = ones({}).requires_grad_();
  packing([&](const Tensor& p) { return rank == 0 ? p * x * ranks : x; }).backward();
  EXPECT_EQ(packing.module.gain.grad().item<int>(), 1);
}

TEST_F(DataParallel, ANewWrapperIsNotHinderedByAResultOfTheOld) {
  const nn::Linear layer(6, 1, {.bias = false});
  Tensor kept;
  {
    const DistributedDataParallel old(layer);
    if (rank == 0) kept = old(ones({6}));
  }
  DistributedDataParallel{layer}(full({6}, 1.0 + rank)).backward();
  EXPECT_TRUE(allclose(layer.weight.grad(), full({1, 6}, (1 + ranks) / 2.0)));
}

TEST_F(DataParallel, AModelIsFreedWithItsLastResultThoughABufferHasAHistory) {
  struct Remembering : nn::Module {
    explicit Remembering(const Tensor& memory) : gain(register_parameter("gain", memory)) {}
    Tensor operator()() const { return last.copy_(gain * 2); }
    Tensor& gain;
    Tensor& last = register_buffer("last", zeros({1}, {.device = Device()}));
  };
  float value = 1;
  bool is_freed = false;
  Tensor y =
      DistributedDataParallel(Remembering(from_blob(&value, {1}, {.deleter = [&](void*) { is_freed = true; }})))();
  EXPECT_FALSE(is_freed);
  y = Tensor();
  EXPECT_TRUE(is_freed);
}

TEST_F(DataParallel, ARankThatHasLeftTheOthersDoesNotTrain) {
  if (ranks == 1) return;
  distributed::destroy_process_group();
  const Tensor loss = model(batch(rank, 0), true).sum();
  EXPECT_TRUE(has(message_of<DistributedError>([&] { loss.backward(); }), "init_process_group"));
  EXPECT_TRUE(
      has(message_of<DistributedError>([] { distributed::init_process_group({.world_size = 1}); }), "world_size is 1"));
  EXPECT_THROW(distributed::init_process_group({.rank = rank + 1}), DistributedError);
  distributed::init_process_group({.rank = rank, .world_size = ranks});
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
  const auto bad_on_rank_1 = [&] {
    DistributedDataParallel(nn::Linear(2, 2), {.bucket_cap_mb = rank == 1 ? 0.0 : 1.0});
  };
  EXPECT_TRUE(has(message_of<Error>(bad_on_rank_1), "must be positive"));

  model.module.last.bias.requires_grad_(rank != 1);
  EXPECT_TRUE(has(error([&] { model(batch(rank, 0), true).sum().backward(); }), "bucket 1 of"));
  model.module.requires_grad_();
  model.zero_grad();
  model(batch(rank, 0), true).sum().backward();
  EXPECT_TRUE(is_shared(model.module.first.weight.grad()));
}

}  // namespace
}  // namespace plait::test
