#include <gtest/gtest.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <fstream>
#include <numbers>

#include <plait/plait.hpp>

#include "support/expect.hpp"
#include "support/sanitizer.hpp"

namespace plait::test {
namespace {

using namespace optim;

// One element's step, as the papers give it. `t` counts from 1.

struct Element {
  double p = 0, first = 0, second = 0, third = 0;
};

void reference_step(Element& e, double g, int t, const SGDOptions& o) {
  g = (o.maximize ? -g : g) + o.weight_decay * e.p;
  if (o.momentum != 0) {
    e.first = t == 1 ? g : o.momentum * e.first + (1 - o.dampening) * g;
    g = o.nesterov ? g + o.momentum * e.first : e.first;
  }
  e.p -= o.lr * g;
}

void reference_step(Element& e, double g, int t, const AdamOptions& o) {
  const auto [b1, b2] = o.betas;
  g = (o.maximize ? -g : g) + (o.decoupled_weight_decay ? 0 : o.weight_decay * e.p);
  if (o.decoupled_weight_decay) e.p -= o.lr * o.weight_decay * e.p;
  e.first += (1 - b1) * (g - e.first);
  e.second += (1 - b2) * (g * g - e.second);
  e.third = o.amsgrad ? std::max(e.third, e.second) : e.second;
  e.p -= o.lr * e.first / (1 - std::pow(b1, t)) / (std::sqrt(e.third / (1 - std::pow(b2, t))) + o.eps);
}

void reference_step(Element& e, double g, int t, const AdamWOptions& o) {
  reference_step(e, g, t, AdamOptions{o.lr, o.betas, o.eps, o.weight_decay, o.amsgrad, o.maximize, true});
}

void reference_step(Element& e, double g, int /*t*/, const RMSpropOptions& o) {
  g = (o.maximize ? -g : g) + o.weight_decay * e.p;
  e.second += (1 - o.alpha) * (g * g - e.second);
  if (o.centered) e.first += (1 - o.alpha) * (g - e.first);
  e.third = o.momentum * e.third + g / (std::sqrt(e.second - e.first * e.first) + o.eps);
  e.p -= o.lr * e.third;
}

std::vector<double> wave(int64_t size, int phase) {
  std::vector<double> values(size);
  for (int64_t i = 0; i < size; ++i) values[i] = static_cast<float>(std::sin(i * 0.37 + phase * 1.9 + 0.2));
  return values;
}

Tensor leaf(const Shape& shape, DType dtype = float32, int phase = 0) {
  return tensor(wave(zeros(shape).numel(), phase), shape, {dtype}).requires_grad_();
}

void give_gradient(const Tensor& p, int phase) {
  p.set_grad(tensor(wave(p.numel(), phase), p.shape(), {p.dtype(), p.device()}));
}

bool is_near(const std::vector<double>& got, const std::vector<double>& want, double tolerance) {
  return std::ranges::equal(got, want, [&](double a, double b) { return std::abs(a - b) <= tolerance; });
}

/// Steps `first` to `last` of an optimiser that has only `p`, beside the reference.
template <class Options>
bool follows(StandardOptimizer<Options>& optimizer, std::vector<Element>& elements, int first, int last,
             double tolerance) {
  const Tensor& p = optimizer.param_groups()[0].params[0];
  std::vector<double> want = p.to_vector<double>();
  elements.resize(want.size());
  for (int t = first; t <= last; ++t) {
    give_gradient(p, t);
    optimizer.step();
    const std::vector<double> g = wave(p.numel(), t);
    for (std::size_t i = 0; i < want.size(); ++i) {
      elements[i].p = want[i];
      reference_step(elements[i], g[i], t, optimizer.param_groups()[0].options);
      want[i] = elements[i].p;
    }
  }
  return is_near(p.to_vector<double>(), want, tolerance);
}

template <class Options>
void expect_rule(const char* label, const Options& options) {
  if (!is_sampled(label)) return;
  const Tensor transposed = leaf({90, 101}).detach().t().requires_grad_();
  for (const Tensor& p : {leaf({}), leaf({0, 3}), leaf({37}), leaf({37}, float64), transposed}) {
    if (on_gpu() && (p.ndim() != 1 || p.dtype() != float32)) continue;
    StandardOptimizer<Options> optimizer({p}, options);
    std::vector<Element> elements;
    if (!follows(optimizer, elements, 1, 8, p.dtype() == float64 ? 1e-13 : 2e-5))
      fail_test(std::string(label) + " strays on " + p.summary());
  }
}

TEST(Rules, FollowPlainLoops) {
  expect_rule("sgd", SGDOptions{.lr = 0.1});
  expect_rule("sgd momentum", SGDOptions{.lr = 0.1, .momentum = 0.9, .dampening = 0.3, .maximize = true});
  expect_rule("sgd nesterov", SGDOptions{.lr = 0.1, .momentum = 0.9, .weight_decay = 0.1, .nesterov = true});
  expect_rule("adam", AdamOptions{.lr = 0.1});
  expect_rule("amsgrad", AdamOptions{0.1, {0.5, 0.6}, 0.01, 0.2, true, true});
  expect_rule("adam decoupled", AdamOptions{.lr = 0.1, .weight_decay = 0.2, .decoupled_weight_decay = true});
  expect_rule("adamw", AdamWOptions{.lr = 0.1});
  expect_rule("rmsprop", RMSpropOptions{});
  expect_rule("rmsprop centred", RMSpropOptions{.alpha = 0.8, .eps = 0.01, .centered = true});
  expect_rule("rmsprop momentum", RMSpropOptions{0.01, 0.8, 0.01, 0.1, 0.7, true, true});
}

TEST(Rules, TheStateFollowsItsParameterToAnotherDeviceAndDtype) {
  const Tensor p = leaf({37}).detach().to(Device(), float64).requires_grad_();
  Adam optimizer({p}, {.lr = 0.1});
  std::vector<Element> elements;
  expect(follows(optimizer, elements, 1, 3, 1e-13));
  p.set_data(p.detach().to(test_device(), float32));
  expect(follows(optimizer, elements, 4, 6, 2e-5));
  const Tensor moment = optimizer.state(p)["exp_avg"];
  expect(moment.dtype() == float32 && moment.device() == test_device());
}

TEST(Rules, HalfPrecisionWorksInFloat32) {
  // The square of this gradient, and eps, are both 0 in float16.
  const Tensor p = ones({5}, {.dtype = float16, .requires_grad = true});
  Adam optimizer({p}, {.lr = 0.125});
  p.set_grad(full_like(p, 0x1p-14));
  optimizer.step();
  expect_filled(p.detach(), float16, {5}, 0.875);
  expect(optimizer.state(p)["exp_avg_sq"].dtype() == float32);
}

TEST(Rules, CentredRMSpropFollowsASteadyGradientAsFarAsItsPrecisionGoes) {
  for (const DType dtype : {float32, float64}) {
    for (const double alpha : {0.5, 0.9, 0.99}) {
      if (on_gpu() && (dtype != float32 || alpha != 0.9)) continue;
      const double rounding = (dtype == float32 ? 0x1p-24 : 0x1p-53) / (1 - alpha);
      const Tensor p = zeros({40}, {.dtype = dtype});
      p.set_grad(exp(linspace(-4, 12, 40, {.dtype = dtype})));
      RMSprop optimizer({p}, {.lr = 1, .alpha = alpha, .eps = 0, .centered = true});
      for (int t = 1; std::pow(alpha, t) > 1e-20; ++t) {
        p.zero_();
        optimizer.step();
        // As a share of the gradient's square. Where rounding hides it, a step must stay near the last that was known.
        const double variance = std::pow(alpha, t) * (1 - std::pow(alpha, t));
        const double least = 1 / std::sqrt(variance + 8 * rounding);
        const double most = 1 / std::sqrt(std::max(variance - 8 * rounding, rounding / 4));
        const auto is_within = [&](double moved) {
          return -moved >= least * (1 - 1e-6) && -moved <= most * (1 + 1e-6);
        };
        ASSERT_TRUE(std::ranges::all_of(p.to_vector<double>(), is_within)) << alpha << " at step " << t;
      }
    }
  }
  const Tensor p = zeros({1});
  p.set_grad(full({1}, 1e30));
  RMSprop({p}, {.centered = true}).step();
  expect(std::isfinite(p.item<double>()));
}

TEST(Optimizer, AGroupInheritsTheOptionsThatItDoesNotName) {
  AdamW adam({leaf({1})}, {.lr = 3e-4, .betas = {0.5, 0.6}, .weight_decay = 0.25, .amsgrad = true});
  adam.add_param_group({leaf({1})}, {.weight_decay = 0});
  adam.add_param_group({leaf({1})}, {.lr = 1e-3, .betas = {0.7, 0.8}, .amsgrad = false});
  AdamWOptions whole = adam.defaults();
  whole.eps = 1;
  adam.add_param_group({leaf({1})}, whole);
  const auto has = [&](std::size_t group, double lr, double beta2, double eps, double decay, bool amsgrad) {
    const AdamWOptions& o = adam.param_groups()[group].options;
    return o.lr == lr && o.betas.second == beta2 && o.eps == eps && o.weight_decay == decay && o.amsgrad == amsgrad;
  };
  expect(has(1, 3e-4, 0.6, 1e-8, 0, true) && has(2, 1e-3, 0.8, 1e-8, 0.25, false) && has(3, 3e-4, 0.6, 1, 0.25, true));

  SGD descent({leaf({1})}, {.lr = 0.5, .momentum = 0.9});
  descent.add_param_group({leaf({1})}, {.nesterov = true});
  RMSprop rms({leaf({1})}, {.lr = 0.5, .centered = true});
  rms.add_param_group({leaf({1})}, {});
  expect(descent.lr(1) == 0.5 && rms.lr(1) == 0.5 && rms.param_groups()[1].options.centered);
}

TEST(Optimizer, GroupsClosuresAndZeroGrad) {
  const Tensor a = ones({2}).requires_grad_(), b = ones({3}).requires_grad_(), unused = ones({1}).requires_grad_();
  SGD optimizer({a, unused}, {.lr = 0.5});
  optimizer.add_param_group({b}, {.lr = 0.25});
  const NoGrad outer;
  const Tensor loss = optimizer.step([&] {
    Tensor total = a.sum() + b.sum();
    total.backward();
    return total;
  });
  expect(loss.item<float>() == 5);
  optimizer.lr(1) = 2;
  optimizer.step();
  expect_elements(cat({a, b, unused}), {0, 0, -1.25, -1.25, -1.25, 1});
  optimizer.zero_grad(false);
  expect_elements(a.grad(), {0, 0});
  optimizer.zero_grad();
  expect(!a.grad().defined() && !b.grad().defined());
}

TEST(Optimizer, AStepIsAWriteThatAutogradNotices) {
  const Tensor p = leaf({3});
  const Tensor loss = (p * p).sum();
  give_gradient(p, 1);
  SGD({p}).step();
  EXPECT_ERROR(AutogradError, loss.backward(), "mul");
}

struct SignOptions {
  double lr = 0.5;
  int unused = 0;
};

struct SignDescent : BasicOptimizer<SignOptions> {
  using BasicOptimizer::BasicOptimizer;
  void update(const Tensor& p, TensorDict& state, const SignOptions& options) override {
    if (state.empty()) state.set("total", zeros_like(p));
    p.sub_(options.lr * sign(state["total"].add_(p.grad())));
  }
};

TEST(Optimizer, ASubclassGetsSchedulesAndSaving) {
  const Tensor p = zeros({2}).requires_grad_();
  SignDescent first({p}), second({p});
  ExponentialLR halving(first, 0.5);
  p.set_grad(tensor({3.F, -3.F}));
  first.step();
  halving.step();
  second.load_state_dict(first.state_dict());
  p.set_grad(tensor({-1.F, 4.F}));
  second.step();
  expect_elements(p.detach(), {-0.75, 0.25});
  expect_elements(first.state(p)["total"], {3, -3});
}

template <class Kind>
concept NamesAnOptionOfItsOwn = requires(Kind optimizer) {
  optimizer.add_param_group({}, {.unused = 1});
};

TEST(Optimizer, ASubclassInheritsOptionsOrDoesNotCompile) {
  static_assert(!NamesAnOptionOfItsOwn<SignDescent>);
  SignDescent optimizer({leaf({1})}, {.lr = 2, .unused = 7});
  optimizer.add_param_group({leaf({1})}, {.lr = 3});
  expect(optimizer.lr(1) == 3 && optimizer.param_groups()[1].options.unused == 7);
}

TEST(Optimizer, AnotherKindsStateIsRefused) {
  const Tensor p = leaf({1});
  SGD descent({p});
  Adam adam({p});
  AdamW decoupled({p});
  RMSprop rms({p});
  SignDescent own({p});
  const std::vector<Optimizer*> kinds{&descent, &adam, &decoupled, &rms, &own};
  for (const Optimizer* source : kinds) {
    for (Optimizer* target : kinds) {
      if (source == target) continue;
      EXPECT_ERROR(ValueError, target->load_state_dict(source->state_dict()), "kind");
    }
  }
  TensorDict annotated = descent.state_dict();
  annotated.set("param_groups.0.lr_scale", tensor(0.5));
  descent.load_state_dict(annotated);
  expect_elements(descent.state_dict()["param_groups.0.lr_scale"], {0.5});
}

TEST(Optimizer, BadArgumentsAreRefused) {
  const Tensor p = leaf({3});
  EXPECT_ERROR(ValueError, SGD(std::vector<Tensor>()), "no parameters");
  EXPECT_ERROR(ValueError, SGD({p, p}), "parameter 1", "twice");
  EXPECT_ERROR(ValueError, SGD({p}).add_param_group({p}), "twice");
  EXPECT_ERROR(ValueError, SGD({p * 2}), "not a leaf", "mul");
  EXPECT_ERROR(ValueError, SGD({p}, {.lr = -1}), "SGD", "lr", "-1");
  EXPECT_ERROR(ValueError, SGD({p}, {.nesterov = true}), "nesterov");
  EXPECT_ERROR(ValueError, AdamW({p}, {.betas = {0.9, 1}}), "AdamW", "betas");
  EXPECT_ERROR(ValueError, RMSprop({p}).add_param_group({}, {.eps = std::nan("")}), "eps", "nan");
  Adam optimizer({p});
  EXPECT_ERROR(IndexError, optimizer.lr(1), "group 1");
  EXPECT_ERROR(ValueError, optimizer.state(leaf({3})), "not one of");
  EXPECT_ERROR(ValueError, StepLR(optimizer, 0), "step_size");
  EXPECT_ERROR(ValueError, LinearLR(optimizer, {.start_factor = 0}), "start_factor");
  EXPECT_ERROR(ValueError, CosineAnnealingLR(optimizer, 0), "T_max");
  EXPECT_ERROR(ValueError, LambdaLR(optimizer, std::vector<LambdaLR::Factor>()), "0 functions for 1 groups");

  give_gradient(p, 1);
  optimizer.step();
  optimizer.state(p).set("exp_avg", optimizer.state(p)["exp_avg_sq"]);
  EXPECT_ERROR(ValueError, optimizer.step(), "share memory");
  p.set_data(zeros({4}));
  EXPECT_ERROR(ShapeError, optimizer.step(), "gradient [3]");
  give_gradient(p, 1);
  EXPECT_ERROR(ShapeError, optimizer.step(), "'exp_avg' [3]");
}

TEST(Optimizer, AStateThatDoesNotFitChangesNothing) {
  const Tensor p = leaf({3}), q = leaf({4});
  Adam source({p}, {.lr = 0.5}), target({q}, {.lr = 0.25});
  give_gradient(p, 1);
  source.step();
  TensorDict saved = source.state_dict();
  EXPECT_ERROR(ShapeError, target.load_state_dict(saved), "[4]", "[3]");
  expect(target.lr() == 0.25 && target.state(q).empty());
  EXPECT_ERROR(ValueError, SGD({p}).load_state_dict(saved), "'param_groups.0.momentum' is missing");
  EXPECT_ERROR(ValueError, Adam({p, q}).load_state_dict(saved), "has 2 parameters", "saved with 1");
  saved.set("state.1.step", zeros({}));
  EXPECT_ERROR(ValueError, source.load_state_dict(saved), "no place for 'state.1.step'");
  saved.erase("state.0.step");
  EXPECT_ERROR(ValueError, source.load_state_dict(saved), "no tensor 'step'");
}

TEST(Scheduler, EachFollowsItsClosedForm) {
  const auto expect_rates = [](auto make, double (*factor)(double), Here here = {}) {
    SGD optimizer({leaf({1})}, {.lr = 2});
    optimizer.add_param_group({leaf({1})}, {.lr = 3});
    auto scheduler = make(optimizer);
    for (int epoch = 0; epoch < 20; ++epoch, scheduler.step()) {
      expect(is_near({optimizer.lr(0), optimizer.lr(1)}, {2 * factor(epoch), 3 * factor(epoch)}, 1e-12), here);
      expect(scheduler.get_last_lr()[1] == optimizer.lr(1) && scheduler.last_epoch() == epoch, here);
    }
  };
  expect_rates([](Optimizer& o) { return StepLR(o, 3, {.gamma = 0.5}); },
               [](double e) { return std::pow(0.5, std::floor(e / 3)); });
  expect_rates([](Optimizer& o) { return ExponentialLR(o, 0.9); }, [](double e) { return std::pow(0.9, e); });
  expect_rates(
      [](Optimizer& o) {
        return LinearLR(o, {0.25, 0.75, 4});
      },
      [](double e) { return 0.25 + std::min(e, 4.0) / 8; });
  expect_rates([](Optimizer& o) { return CosineAnnealingLR(o, 6); },
               [](double e) { return (1 + std::cos(std::numbers::pi * e / 6)) / 2; });
  expect_rates([](Optimizer& o) { return LambdaLR(o, [](int64_t e) { return 1.0 / (e + 2); }); },
               [](double e) { return 1 / (e + 2); });
}

struct Constant : LRScheduler {
  explicit Constant(Optimizer& optimizer) : LRScheduler(optimizer, [](const Progress& at) { return at.lr; }) {}
};
struct Another : Constant {
  using Constant::Constant;
};

TEST(Scheduler, AnotherKindsStateIsRefused) {
  SGD optimizer({leaf({1})});
  StepLR step(optimizer, 2);
  ExponentialLR exponential(optimizer, 0.5);
  LinearLR linear(optimizer);
  CosineAnnealingLR cosine(optimizer, 5);
  LambdaLR lambda(optimizer, [](int64_t) { return 1.0; });
  Constant constant(optimizer);
  Another another(optimizer);
  const std::vector<LRScheduler*> kinds{&step, &exponential, &linear, &cosine, &lambda, &constant, &another};
  for (LRScheduler* source : kinds) {
    source->load_state_dict(source->state_dict());
    for (LRScheduler* target : kinds) {
      if (source == target) continue;
      EXPECT_ERROR(ValueError, target->load_state_dict(source->state_dict()), "another kind");
    }
  }
}

TEST(Scheduler, TakesTheSavedArguments) {
  SGD optimizer({leaf({1})}, {.lr = 8});
  TensorDict saved = ExponentialLR(optimizer, 0.5).state_dict();
  ExponentialLR scheduler(optimizer, 0.75);
  scheduler.load_state_dict(saved);
  saved.set("gamma", tensor(-1.0));
  EXPECT_ERROR(ValueError, scheduler.load_state_dict(saved), "gamma");
  saved.erase("gamma");
  optimizer.add_param_group({leaf({1})}, {.lr = 2});
  scheduler.load_state_dict(saved);
  scheduler.step();
  expect(scheduler.get_last_lr() == std::vector{4.0, 1.0});
}

TEST(Scheduler, ChainedOnesMultiply) {
  SGD optimizer({leaf({1})}, {.lr = 1});
  lr_scheduler::LinearLR warmup(optimizer, {.start_factor = 0.5, .total_iters = 2});
  lr_scheduler::ExponentialLR decay(optimizer, 0.5);
  for (const double rate : {0.5, 0.375, 0.25, 0.125}) {
    expect(is_near({optimizer.lr()}, {rate}, 1e-15));
    warmup.step();
    decay.step();
  }
}

TEST(Clipping, ByNormAndByValue) {
  const Tensor a = leaf({2}), b = leaf({1}, float16), unused = leaf({1});
  a.set_grad(tensor({300.F, -400.F}));
  b.set_grad(tensor({1200.F}).to(float16));
  const std::vector<Tensor> all_three{a, b, unused};
  expect_close(nn::utils::clip_grad_norm_(all_three, 2000), {1300});
  expect_elements(a.grad(), {300, -400});
  expect_close(nn::utils::clip_grad_norm_(all_three, 13), {1300});
  expect_close(a.grad(), {3, -4});
  expect_elements(b.grad(), {12});
  expect_close(nn::utils::clip_grad_norm_(all_three, 100, {.norm_type = INFINITY}), {12});
  nn::utils::clip_grad_value_(all_three, 2);
  expect_elements(a.grad(), {2, -2});
  b.grad().fill_(INFINITY);
  EXPECT_ERROR(ValueError, nn::utils::clip_grad_norm_(all_three, 1, {.error_if_nonfinite = true}), "inf");
  EXPECT_ERROR(ValueError, nn::utils::clip_grad_norm_(all_three, -1), "max_norm");
  expect_elements(nn::utils::clip_grad_norm_({unused}, 1), {0});
}

struct Training {
  Tensor hidden = randn({96, 100}).requires_grad_();
  Tensor out = randn({100, 1}).requires_grad_();
  AdamW optimizer = AdamW({hidden, out}, {.lr = 0.01, .amsgrad = true});
  CosineAnnealingLR scheduler = CosineAnnealingLR(optimizer, 7);

  void run(int steps) {
    for (int i = 0; i < steps; ++i) {
      optimizer.zero_grad();
      nn::functional::dropout(randn({4, 96}).matmul(hidden).tanh(), 0.5).matmul(out).square().mean().backward();
      nn::utils::clip_grad_norm_({hidden, out}, 1);
      optimizer.step();
      scheduler.step();
    }
  }
};

TEST(Checkpoint, ResumedTrainingHasTheSameBits) {
  for (const char* suffix : {".safetensors", ".npz"}) {
    const auto path = std::filesystem::temp_directory_path() / ("plait-" + std::to_string(getpid()) + suffix);
    manual_seed(1);
    Training whole;
    whole.run(5);
    save_checkpoint({{"model", {{"hidden", whole.hidden}, {"out", whole.out}}},
                     {"optimizer", whole.optimizer.state_dict()},
                     {"scheduler", whole.scheduler.state_dict()},
                     {"random", {{"state", get_rng_state()}}}},
                    path);
    whole.run(6);

    Training resumed;
    Checkpoint saved = load_checkpoint(path);
    std::filesystem::remove(path);
    resumed.hidden.set_data(saved["model"]["hidden"]);
    resumed.out.set_data(saved["model"]["out"]);
    resumed.optimizer.load_state_dict(saved["optimizer"]);
    resumed.scheduler.load_state_dict(saved["scheduler"]);
    set_rng_state(saved["random"]["state"]);
    resumed.run(6);
    expect(equal(whole.hidden, resumed.hidden) && equal(whole.out, resumed.out));
  }
}

TEST(Training, MemoryIsFlatOverTenThousandSteps) {
  if (kIsSanitized) GTEST_SKIP() << "a sanitizer holds freed memory back";
  const auto resident_bytes = [] {
    int64_t pages = 0;
    std::ifstream("/proc/self/statm") >> pages >> pages;
    return pages * sysconf(_SC_PAGESIZE);
  };
  Training training;
  training.run(500);
  const int64_t before = resident_bytes();
  training.run(10'000);
  // One leaked allocation of the least size at each step would exceed this.
  EXPECT_LT(resident_bytes() - before, 256 << 10);
}

}  // namespace
}  // namespace plait::test
