// A run of each optimiser and scheduler, which runs.py repeats in Python.
//
//   checkpoint_runs OUT      trains from the start, and saves
//   checkpoint_runs IN OUT   resumes, trains as long again, and saves, with any "values" that it loaded
//
// The .safetensors files in version1 were written by this program and by runs.py, with plait 0.1.0. Never replace them.

#include <iostream>
#include <memory>

#include <plait/checkpoint.hpp>
#include <plait/factories.hpp>
#include <plait/operators.hpp>
#include <plait/optim.hpp>

namespace {

using namespace plait;
using namespace plait::optim;

constexpr int kSteps = 4;

struct SignOptions {
  double lr = 0.5;
};

struct SignDescent : BasicOptimizer<SignOptions> {
  using BasicOptimizer::BasicOptimizer;
  void update(const Tensor& p, TensorDict& state, const SignOptions& options) override {
    if (state.empty()) state.set("total", zeros_like(p));
    p.sub_(options.lr * sign(state["total"].add_(p.grad())));
  }
};

struct Run {
  std::string name;
  TensorDict model = {{"layer.weight", rand({2, 3})},
                      {"layer.bias", rand({2}, {.dtype = float64})},
                      {"scale", rand({2}, {.dtype = bfloat16})},
                      {"frozen", rand({1})}};
  std::unique_ptr<Optimizer> optimizer = {};
  std::unique_ptr<LRScheduler> scheduler = {};
};

template <class Kind, class Scheduler, class Options, class... Arguments>
Run make_run(const char* name, Options options, Arguments... arguments) {
  Run run{name};
  auto optimizer = std::make_unique<Kind>(std::vector{run.model["layer.weight"], run.model["frozen"]}, options);
  options.lr = 0.03;
  optimizer->add_param_group({run.model["layer.bias"], run.model["scale"]}, options);
  run.scheduler = std::make_unique<Scheduler>(*optimizer, arguments...);
  run.optimizer = std::move(optimizer);
  return run;
}

/// With `is_misleading`, options differ wherever a checkpoint is to supply them.
std::vector<Run> make_runs(bool is_misleading) {
  const double off = is_misleading ? 0.5 : 1;
  std::vector<Run> runs;
  runs.push_back(
      make_run<SGD, StepLR>("sgd", SGDOptions{0.1 * off, 0.9 * off, 0, 0.01, !is_misleading}, 3, StepLROptions{0.7}));
  runs.push_back(make_run<Adam, ExponentialLR>("adam", AdamOptions{0.1, {0.8 * off, 0.9}, 1e-6, 0.1, true, true}, 0.9));
  runs.push_back(
      make_run<AdamW, CosineAnnealingLR>("adamw", AdamWOptions{.lr = 0.1 * off}, 6, CosineAnnealingLROptions{0.001}));
  runs.push_back(make_run<RMSprop, LinearLR>("rmsprop", RMSpropOptions{0.01, 0.8 * off, 1e-8, 0, 0.5, !is_misleading},
                                             LinearLROptions{0.25, 0.75, 6}));
  runs.push_back(make_run<SGD, LambdaLR>("plain", SGDOptions{.lr = 0.1 * off},
                                         [](std::int64_t epoch) { return 1.0 / (epoch + 2); }));
  runs.push_back(make_run<SignDescent, LRScheduler>("own", SignOptions{0.5 * off},
                                                    [](const Progress& at) { return at.base_lr / (at.epoch + 1); }));
  return runs;
}

void train(const Run& run) {
  for (int step = 0; step < kSteps; ++step) {
    for (const auto& [name, p] : run.model)
      if (name != "frozen") p.set_grad(p - rand_like(p));
    run.optimizer->step();
    run.scheduler->step();
  }
}

}  // namespace

int main(int count, char** arguments) try {
  const bool resumes = count == 3;
  manual_seed(resumes ? 2 : 1);
  const std::vector<Run> runs = make_runs(resumes);
  std::int64_t epoch = 0;
  Checkpoint state;
  if (resumes) {
    Checkpoint saved = load_checkpoint(arguments[1]);
    for (const Run& run : runs) {
      for (const auto& [name, p] : run.model) p.copy_(saved[run.name + "_model"][name]);
      run.optimizer->load_state_dict(saved[run.name + "_optimizer"]);
      run.scheduler->load_state_dict(saved[run.name + "_scheduler"]);
    }
    set_rng_state(saved["random"]["state"]);
    epoch = saved["progress"]["epoch"].item<std::int64_t>();
    if (saved.contains("values")) state["values"] = saved["values"];
  }
  for (const Run& run : runs) {
    train(run);
    state[run.name + "_model"] = run.model;
    state[run.name + "_optimizer"] = run.optimizer->state_dict();
    state[run.name + "_scheduler"] = run.scheduler->state_dict();
  }
  state["random"].set("state", get_rng_state());
  state["progress"]["epoch"] = epoch + kSteps;
  save_checkpoint(state, arguments[count - 1]);
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
