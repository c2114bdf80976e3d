#include <algorithm>
#include <deque>

#include <plait/ops/elementwise.hpp>
#include <plait/ops/product.hpp>
#include <plait/ops/reduction.hpp>

#include "io/flat_states.hpp"
#include "optim/checks.hpp"
#include "optim/line_search.hpp"
#include "optim/rules.hpp"
#include "primitives/common.hpp"

namespace plait::optim {
namespace {

double inner_product(In a, In b) {
  const NoAutocast plain;
  return dot(a, b).item<double>();
}

double largest_magnitude(In x) { return x.numel() == 0 ? 0 : amax(abs(x)).item<double>(); }

/// The parameters, as one vector.
class Point {
 public:
  explicit Point(const std::vector<Tensor>& parameters) : parameters_(parameters) {
    for (In parameter : parameters) check_floating("LBFGS", parameter.dtype());
  }

  Tensor position() const {
    return joined([](In parameter) { return parameter; });
  }
  Tensor gradient() const {
    return joined([](In parameter) { return parameter.grad().defined() ? parameter.grad() : zeros_like(parameter); });
  }
  void move_to(In position) const {
    eval(position);
    for (int64_t start = 0; In parameter : parameters_) {
      parameter.copy_(position.narrow(0, start, parameter.numel()).view(parameter.shape()));
      start += parameter.numel();
    }
  }

 private:
  Tensor joined(Tensor (*part_of)(In parameter)) const {
    std::vector<Tensor> parts;
    for (In parameter : parameters_) parts.push_back(part_of(parameter).to(working_type(parameter.dtype())).flatten());
    return cat(parts);
  }

  const std::vector<Tensor>& parameters_;
};

/// What is known of the curvature, and the last move.
struct History {
  struct Pair {
    Tensor gradient_change;
    Tensor move;
    /// One over their inner product.
    double weight;
  };

  int64_t evaluations = 0;
  int64_t iterations = 0;
  std::deque<Pair> pairs;
  /// Of the inverse Hessian, before the pairs correct it.
  double scale = 1;
  Tensor direction;
  double t = 0;
  /// Where the last move began.
  Tensor gradient;
  double loss = 0;

  void learn(In new_gradient, int64_t most_pairs) {
    const Tensor change = new_gradient - gradient;
    const Tensor move = direction * t;
    const double curvature = inner_product(change, move);
    if (!(curvature > 1e-10)) return;
    pairs.push_back({change, move, 1 / curvature});
    while (std::ssize(pairs) > most_pairs) pairs.pop_front();
    scale = curvature / inner_product(change, change);
  }

  /// The inverse Hessian times minus `new_gradient`, by the two-loop recursion.
  Tensor descent(In new_gradient) const {
    Tensor way = -new_gradient;
    std::vector<double> shares(pairs.size());
    for (std::size_t i = pairs.size(); i-- > 0;) {
      shares[i] = inner_product(pairs[i].move, way) * pairs[i].weight;
      way.sub_(pairs[i].gradient_change * shares[i]);
    }
    way.mul_(scale);
    for (std::size_t i = 0; i < pairs.size(); ++i)
      way.add_(pairs[i].move * (shares[i] - inner_product(pairs[i].gradient_change, way) * pairs[i].weight));
    return way;
  }
};

/// With its vectors on the device of `gradient`, and in its dtype.
History read_history(const TensorDict& state, In gradient) {
  const auto entry = [&](const std::string& name, const Shape& shape) {
    if (!state.contains(name)) fail<ValueError>("LBFGS: the state has no '{}'", name);
    if (state[name].shape() != shape)
      fail<ShapeError>("LBFGS: '{}' must have shape {}, not {}", name, shape, state[name].shape());
    return state[name];
  };
  const auto vector = [&](const std::string& name) {
    return entry(name, gradient.shape()).to(gradient.device(), gradient.dtype());
  };
  const auto number = [&](const std::string& name) { return entry(name, {}).item<double>(); };
  History history;
  if (state.empty()) return history;
  history.evaluations = entry("func_evals", {}).item<int64_t>();
  history.iterations = entry("n_iter", {}).item<int64_t>();
  if (history.iterations == 0) return history;
  for (std::size_t i = 0; state.contains(io::name_of_part("ro", i)); ++i)
    history.pairs.push_back({vector(io::name_of_part("old_dirs", i)), vector(io::name_of_part("old_stps", i)),
                             number(io::name_of_part("ro", i))});
  history.scale = number("H_diag");
  history.direction = vector("d");
  history.t = number("t");
  history.gradient = vector("prev_flat_grad");
  history.loss = number("prev_loss");
  return history;
}

TensorDict state_of(const History& history) {
  const auto number = [](Scalar value) { return full({}, value, {value.dtype(), Device()}); };
  TensorDict state{{"func_evals", number(history.evaluations)}, {"n_iter", number(history.iterations)}};
  if (history.iterations == 0) return state;
  state.set("d", history.direction);
  state.set("t", number(history.t));
  for (std::size_t i = 0; i < history.pairs.size(); ++i) {
    state.set(io::name_of_part("old_dirs", i), history.pairs[i].gradient_change);
    state.set(io::name_of_part("old_stps", i), history.pairs[i].move);
    state.set(io::name_of_part("ro", i), number(history.pairs[i].weight));
  }
  state.set("H_diag", number(history.scale));
  state.set("prev_flat_grad", history.gradient);
  state.set("prev_loss", number(history.loss));
  return state;
}

}  // namespace

void validate(const LBFGSOptions& options) {
  require_not_negative("LBFGS", "lr", options.lr);
  require("LBFGS", "max_iter", options.max_iter, options.max_iter >= 0, "at least 0");
  require("LBFGS", "history_size", options.history_size, options.history_size > 0, "above 0");
  if (!options.line_search_fn.empty() && options.line_search_fn != "strong_wolfe")
    fail<ValueError>("LBFGS: the only line_search_fn is 'strong_wolfe', not '{}'", options.line_search_fn);
}

StateNames state_names(const LBFGSOptions& /*options*/, In /*parameter*/) { return {"LBFGS", false}; }

void take_step(In /*parameter*/, TensorDict& /*state*/, const LBFGSOptions& /*options*/) {
  fail<ValueError>("LBFGS: step needs a closure, which computes the loss and its gradients");
}

int64_t most_evaluations(const LBFGSOptions& options) {
  return options.max_eval.value_or(std::min<int64_t>(options.max_iter, int64_t{1} << 60) * 5 / 4);
}

void take_lbfgs_step(const std::vector<Tensor>& parameters, TensorDict& state, const LBFGSOptions& options,
                     const std::function<double()>& evaluate) {
  validate(options);
  const NoGrad unrecorded;
  const Point point(parameters);
  int64_t evaluations = 0;
  const auto probe_here = [&] {
    ++evaluations;
    const double loss = [&] {
      const EnableGrad recorded;
      return evaluate();
    }();
    return Probe{.loss = loss, .gradient = point.gradient()};
  };

  Probe here = probe_here();
  History history = read_history(state, here.gradient);
  for (int64_t left = options.max_iter; left > 0 && !(largest_magnitude(here.gradient) <= options.tolerance_grad);
       --left) {
    const bool is_first = history.iterations++ == 0;
    if (!is_first) history.learn(here.gradient, options.history_size);
    const Tensor direction = history.direction = history.descent(here.gradient);
    history.gradient = here.gradient;
    history.loss = here.loss;
    history.t = options.lr * (is_first ? std::min(1.0, 1 / sum(abs(here.gradient)).item<double>()) : 1);
    const Probe start{0, here.loss, inner_product(here.gradient, direction), here.gradient};
    if (start.slope > -options.tolerance_change) break;

    const Tensor origin = point.position();
    const double reach = largest_magnitude(direction);
    const auto probe_at = [&](double t) {
      point.move_to(origin + direction * t);
      Probe at = probe_here();
      return Probe{t, at.loss, inner_product(at.gradient, direction), at.gradient};
    };
    if (!options.line_search_fn.empty()) {
      here = strong_wolfe(probe_at, start, history.t, most_evaluations(options) - evaluations, 1e-9 / reach);
      history.t = here.t;
    }
    point.move_to(origin + direction * history.t);
    // After the last move, the next step's first evaluation serves.
    if (options.line_search_fn.empty() && left > 1) here = probe_here();
    const bool has_stalled = reach * std::abs(history.t) <= options.tolerance_change ||
                             std::abs(here.loss - history.loss) < options.tolerance_change;
    if (has_stalled || evaluations >= most_evaluations(options)) break;
  }
  history.evaluations += evaluations;
  state = state_of(history);
}

}  // namespace plait::optim
