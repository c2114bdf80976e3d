#pragma once

#include <concepts>
#include <cstddef>
#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <type_traits>
#include <variant>
#include <vector>

#include <plait/tensor_dict.hpp>

namespace plait::optim {

/// An option that `state_dict` saves: its name, and where it is kept.
struct Setting {
  std::string name;
  std::variant<double*, bool*, std::int64_t*, std::string*, std::optional<double>*, std::optional<std::int64_t>*> place;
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
  Tensor step(const std::function<Tensor()>& closure) { return step_with(closure); }
  /// Drops each gradient, or else fills it with zeros.
  void zero_grad(Flag set_to_none = true) const;

  /// The parameters of all groups.
  [[nodiscard]] std::vector<Tensor> parameters() const;
  /// The number of parameter groups.
  [[nodiscard]] std::size_t group_count() const noexcept { return groups_.size(); }
  /// A group's learning rate, which may be assigned to. Throws IndexError if there is no such group.
  [[nodiscard]] double& lr(std::size_t group = 0);
  [[nodiscard]] double lr(std::size_t group = 0) const { return const_cast<Optimizer&>(*this).lr(group); }
  /// What is kept for `parameter`: nothing until its first step. Throws ValueError if it is not in a group.
  [[nodiscard]] TensorDict& state(const Tensor& parameter);

  /// The options, as in `param_groups.0.lr`, and the state, as in `state.3.exp_avg`, which is not copied.
  [[nodiscard]] TensorDict state_dict() const;
  /// Takes the options and a copy of the state, from any device. If they do not fit, or are another kind of
  /// optimiser's, it throws and changes nothing.
  void load_state_dict(const TensorDict& saved);

 protected:
  /// Whether a saved group may have the entry `name`, which is none of this optimiser's options. It is then kept, for
  /// `state_dict`.
  virtual bool allows_entry(std::string_view /*name*/, const Tensor& /*value*/) const { return false; }

 private:
  template <class>
  friend class BasicOptimizer;
  friend class LRScheduler;
  friend class ScheduledGroup;

  struct Group {
    std::vector<Tensor> params;
    std::vector<TensorDict> states;
    /// The rate that the first scheduler found.
    std::optional<double> initial_lr;
    /// What a scheduler or a Python program added to the group.
    TensorDict other_entries;
  };

  Optimizer() = default;
  void add_group(const std::vector<Tensor>& params);
  std::vector<Group> read_groups(const TensorDict& saved);

  virtual Tensor step_with(const std::function<Tensor()>& closure);
  virtual double& lr_of(std::size_t group) = 0;
  virtual std::vector<Setting> settings_of(std::size_t group) = 0;
  virtual void update_in(std::size_t group, const Tensor& parameter, TensorDict& state) = 0;
  virtual void check_loaded(std::size_t group, const std::vector<TensorDict>& states) const = 0;

  std::vector<Group> groups_;
  /// Each parameter's group, and its place in that.
  std::map<const detail::TensorImpl*, std::pair<std::size_t, std::size_t>> places_;
};

/// The options that `add_param_group` is to change, by name. For a standard optimiser it has all their names. To name
/// more than `lr` for an optimiser of your own, specialise it.
template <class Options>
struct GroupOptions {
  std::optional<double> lr = {};

  /// `options`, with the changes.
  [[nodiscard]] Options applied_to(Options options) const {
    options.lr = lr.value_or(options.lr);
    return options;
  }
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

  /// Adds a group, which takes the options that are not named, as in `{.weight_decay = 0}`, from `defaults()`. Throws
  /// ValueError if a parameter is not a leaf or is given twice.
  void add_param_group(const std::vector<Tensor>& params, const GroupOptions<Options>& changes = {}) {
    const Options options = changes.applied_to(defaults_);
    add_param_group(params, options);
  }
  /// Adds a group with all its options in a variable, such as a changed copy of `defaults()`.
  template <class Whole>
  requires std::derived_from<std::remove_cvref_t<Whole>, Options>
  void add_param_group(const std::vector<Tensor>& params, Whole&& options) {
    static_assert(std::is_lvalue_reference_v<Whole>,
                  "add_param_group: a temporary Options would take nothing from defaults(); leave out the type's name, "
                  "as in {.lr = 0.1}, or pass a changed copy of defaults()");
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
