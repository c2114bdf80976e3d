#include <gtest/gtest.h>

#include <plait/plait.hpp>

namespace plait::optim {
namespace {

Tensor start() { return (arange(6, {float64}).view({2, 3}) * 0.7 - 1).requires_grad_(); }

void descend(Optimizer& optimizer, const Tensor& p, int steps) {
  for (int i = 0; i < steps; ++i)
    optimizer.step([&] {
      optimizer.zero_grad();
      Tensor loss = pow(p - 1, 4).sum();
      loss.backward();
      return loss;
    });
}

/// The options come back from the state, which passes through its nested form.
template <class Kind, class Options>
Checkpoint expect_to_resume(const Options& options) {
  const Tensor p = start();
  Kind first({p}, options);
  descend(first, p, 3);
  const Tensor q = p.detach().clone().requires_grad_();
  Kind second({q});
  Checkpoint saved = first.state_dict();
  second.load_state_dict(saved);
  descend(first, p, 4);
  descend(second, q, 4);
  EXPECT_TRUE(equal(p, q));
  EXPECT_LT(pow(p - 1, 4).sum().item<double>(), pow(start() - 1, 4).sum().item<double>());
  return saved;
}

TEST(Variants, ResumeFromACheckpoint) {
  expect_to_resume<Adagrad>(AdagradOptions{.lr_decay = 0.1});
  expect_to_resume<Adadelta>(AdadeltaOptions{.rho = 0.5});
  expect_to_resume<NAdam>(NAdamOptions{.momentum_decay = 0.1});
  expect_to_resume<RAdam>(RAdamOptions{.betas = {0.5, 0.9}});
  expect_to_resume<ASGD>(ASGDOptions{.t0 = 1});
  expect_to_resume<Muon>(MuonOptions{.ns_coefficients = {3, -4, 2}, .adjust_lr_fn = "match_rms_adamw"});
  const auto group = [](const Checkpoint& saved) { return saved["param_groups"][0]; };
  EXPECT_EQ(group(expect_to_resume<Adamax>(AdamaxOptions{.betas = {0.5, 0.9}}))["betas"][0].item<double>(), 0.5);
  EXPECT_EQ(group(expect_to_resume<Rprop>(RpropOptions{.etas = {0.1, 2}}))["etas"][1].item<double>(), 2);
  EXPECT_EQ(group(expect_to_resume<Adafactor>(AdafactorOptions{.d = 2}))["eps"][0].kind(), Checkpoint::Kind::none);
  const Checkpoint history =
      expect_to_resume<LBFGS>(LBFGSOptions{.max_iter = 2, .history_size = 2, .line_search_fn = "strong_wolfe"});
  EXPECT_EQ(history["state"][0]["old_dirs"].elements().size(), 2);
}

TEST(Variants, RefuseWhatTheyCannotDo) {
  EXPECT_THROW(Muon({zeros({3})}), ValueError);
  EXPECT_THROW(Rprop({start()}, {.etas = {1, 2}}), ValueError);
  const Tensor p = start();
  p.sum().backward();
  EXPECT_THROW(LBFGS({p}).step(), ValueError);
}

/// `make(optimizer, then)` calls `then` with a scheduler, which is made afresh and loaded for each epoch.
void expect_rates(const auto& make, const std::vector<double>& rates) {
  Checkpoint saved;
  for (const double rate : rates) {
    SGD optimizer({start()}, {.lr = 1});
    make(optimizer, [&](LRScheduler&& scheduler) {
      if (!saved.empty()) {
        optimizer.load_state_dict(saved["optimizer"]);
        scheduler.load_state_dict(saved["scheduler"]);
      }
      EXPECT_NEAR(optimizer.lr(), rate, 1e-12);
      scheduler.step();
      saved = {{"optimizer", optimizer.state_dict()}, {"scheduler", scheduler.state_dict()}};
    });
  }
}

using Then = const std::function<void(LRScheduler&&)>&;

TEST(Schedules, GiveTheirRatesAcrossCheckpoints) {
  expect_rates([](SGD& o, Then then) { then(MultiStepLR(o, {1, 3, 3}, {0.5})); }, {1, 0.5, 0.5, 0.125});
  expect_rates([](SGD& o, Then then) { then(MultiplicativeLR(o, [](auto epoch) { return epoch + 1.0; })); }, {1, 2, 6});
  expect_rates([](SGD& o, Then then) { then(PolynomialLR(o, {2, 2})); }, {1, 0.25, 0, 0});
  expect_rates([](SGD& o, Then then) { then(CosineAnnealingWarmRestarts(o, 1, {2})); }, {1, 1, 0.5, 1});
  expect_rates([](SGD& o, Then then) { then(CyclicLR(o, 1, 5, {2, 1, "triangular2"})); }, {1, 3, 5, 1, 2, 3});
  expect_rates([](SGD& o, Then then) { then(SWALR(o, 3, {2, "linear"})); }, {1, 2, 3, 3});
  expect_rates(
      [](SGD& o, Then then) { then(OneCycleLR(o, 4, 6, {.pct_start = 0.5, .div_factor = 2, .final_div_factor = 2})); },
      {2, 3, 4, 3.25});
  const auto sequence = [](SGD& o, Then then) {
    ConstantLR warm(o, {0.1});
    StepLR decay(o, 1);
    then(SequentialLR(o, {warm, decay}, {2}));
  };
  expect_rates(sequence, {0.1, 0.1, 1, 0.1});
  const auto chain = [](SGD& o, Then then) {
    ExponentialLR doubles(o, 2), triples(o, 3);
    then(ChainedScheduler({doubles, triples}));
  };
  expect_rates(chain, {1, 6, 36});
}

TEST(Schedules, FollowAMetricOrMoveTheMomentum) {
  Adam optimizer({start()}, {.lr = 1});
  ReduceLROnPlateau plateau(optimizer, {.factor = 0.5, .patience = 1});
  for (const double loss : {5, 4, 4, 4}) plateau.step(loss);
  EXPECT_EQ(plateau.get_last_lr()[0], 0.5);
  OneCycleLR cycle(optimizer, 1, 4, {.pct_start = 0.5});
  cycle.step();
  EXPECT_DOUBLE_EQ(optimizer.param_groups()[0].options.betas.first, 0.85);
}

}  // namespace
}  // namespace plait::optim
