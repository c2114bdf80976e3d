#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include <plait/tensor_dict.hpp>

namespace plait::optim {

/// An option that `state_dict` saves: its name, and where it is kept.
struct Setting {
  std::string name;
  std::variant<double*, bool*> place;
};

/// What all optimisers share. To write one, derive from BasicOptimizer. It cannot be copied or moved, because
/// schedulers refer to it.
class PLAIT_API Optimizer {
 public:
  Optimizer(const Optimizer&) = delete;
  Optimizer& operator=(const Optimizer&) = delete;
  virtual ~Optimizer();

  /// Updates each parameter that has a gradient.
  void step();
  /// First calls `closure`, with recording on, and returns the loss that it gives.
  Tensor step(const std::function<Tensor()>& closure);
  /// Drops each gradient, or else fills it with zeros.
  void zero_grad(Flag set_to_none = true) const;

  /// The number of parameter groups.
  [[nodiscard]] std::size_t group_count() const noexcept { return groups_.size(); }
  /// A group's learning rate, which may be assigned to. Throws IndexError if there is no such group.
  [[nodiscard]] double& lr(std::size_t group = 0);
  [[nodiscard]] double lr(std::size_t group = 0) const { return const_cast<Optimizer&>(*this).lr(group); }
  /// What is kept for `parameter`: nothing until its first step. Throws ValueError if it is not in a group.
  [[nodiscard]] TensorDict& state(const Tensor& parameter);

  /// The options, as in `param_groups.0.lr`, and the state, as in `state.3.exp_avg`, which is not copied.
  [[nodiscard]] TensorDict state_dict() const;
  /// Takes the options and a copy of the state, from any device. If they do not fit, it throws and changes nothing.
  void load_state_dict(const TensorDict& saved);

 private:
  template <class>
  friend class BasicOptimizer;
  friend class LRScheduler;

  struct Group {
    std::vector<Tensor> params;
    std::vector<TensorDict> states;
    /// The rate that the first scheduler found.
    std::optional<double> initial_lr;
  };

  Optimizer() = default;
  void add_group(const std::vector<Tensor>& params);
  std::vector<Group> read_groups(const TensorDict& saved);

  virtual double& lr_of(std::size_t group) = 0;
  virtual std::vector<Setting> settings_of(std::size_t group) = 0;
  virtual void update_in(std::size_t group, const Tensor& parameter, TensorDict& state) = 0;
  virtual void check_loaded(std::size_t group, const std::vector<TensorDict>& states) const = 0;

  std::vector<Group> groups_;
};

/// Parameters that are updated with the same options, which may be changed between steps.
template <class Options>
struct ParamGroup {
  const std::vector<Tensor> params;
  Options options;
};

/// An optimiser whose groups each have an `Options`, which is any struct with a `double lr`. Override `update`.
template <class Options>
class PLAIT_API BasicOptimizer : public Optimizer {
 public:
  explicit BasicOptimizer(const std::vector<Tensor>& params, const Options& options = {}) : defaults_(options) {
    if (params.empty()) throw ValueError("Optimizer: there are no parameters to optimise");
    add_unchecked(params, options);
  }

  /// The options that the optimiser was made with.
  [[nodiscard]] const Options& defaults() const noexcept { return defaults_; }
  /// The groups, in the order in which they were added. The span is valid until another is.
  [[nodiscard]] std::span<ParamGroup<Options>> param_groups() noexcept { return param_groups_; }
  [[nodiscard]] std::span<const ParamGroup<Options>> param_groups() const noexcept { return param_groups_; }

  /// Adds a group with `defaults()`. Throws ValueError if a parameter is not a leaf or is given twice.
  void add_param_group(const std::vector<Tensor>& params) { add_param_group(params, defaults_); }
  /// Adds a group with `options`, which take nothing from `defaults()`; to change only some, start from a copy of that.
  void add_param_group(const std::vector<Tensor>& params, const Options& options) {
    check_options(options);
    add_unchecked(params, options);
  }

 protected:
  /// Changes `parameter`, which has a gradient, and its `state` in place. Recording is off.
  virtual void update(const Tensor& parameter, TensorDict& state, const Options& options) = 0;
  /// The options that `state_dict` saves.
  virtual std::vector<Setting> settings(Options& options) const { return {{"lr", &options.lr}}; }
  /// These may throw, to refuse a group that is being added or loaded.
  virtual void check_options(const Options& /*options*/) const {}
  virtual void check_state(const Tensor& /*parameter*/, const TensorDict& /*state*/, const Options& /*options*/) const {
  }

 private:
  void add_unchecked(const std::vector<Tensor>& params, const Options& options) {
    add_group(params);
    param_groups_.push_back({params, options});
  }

  double& lr_of(std::size_t group) final { return param_groups_[group].options.lr; }
  std::vector<Setting> settings_of(std::size_t group) final { return settings(param_groups_[group].options); }
  void update_in(std::size_t group, const Tensor& parameter, TensorDict& state) final {
    update(parameter, state, param_groups_[group].options);
  }
  void check_loaded(std::size_t group, const std::vector<TensorDict>& states) const final {
    Options options = param_groups_[group].options;
    options.lr = defaults_.lr;  // a schedule that ends at 0 may round to just below it
    check_options(options);
    for (std::size_t i = 0; i < states.size(); ++i) check_state(param_groups_[group].params[i], states[i], options);
  }

  Options defaults_;
  std::vector<ParamGroup<Options>> param_groups_;
};

}  // namespace plait::optim
