#include <algorithm>
#include <set>
#include <thread>

#include <nanobind/stl/vector.h>

#include "define.hpp"
#include "observing.hpp"

namespace plait {

/// Runs an `autograd.Function` written in Python. `forward(needed)` returns the outputs, the function
/// `backward(gradients, saved, needed)`, and the values of `FunctionCtx._hand_over`. `jvp(tangents, saved)` may be
/// None.
struct detail::ScriptedFunction {
  using Context = autograd::Context;
  using Callable = std::shared_ptr<nanobind::object>;

  static std::vector<Tensor> tensors_in(const char* what, nanobind::handle list) {
    auto tensors = python::read<python::Tensors>(list, {});
    if (!tensors) fail<TypeError>("autograd.Function: {} must be tensors or None", what);
    return std::move(*tensors);
  }

  static std::vector<Tensor> backward(Context& context, const std::vector<Tensor>& gradients) {
    const python::HoldGil gil;
    const nanobind::object& rule = *std::any_cast<const Callable&>(context.saved_data.at("backward"));
    const nanobind::tuple arguments = nanobind::make_tuple(gradients, context.saved_tensors(), context.needed_);
    return tensors_in("the gradients", python::call_python(rule, arguments));
  }

  static std::vector<Tensor> call(const std::string& name, const python::Tensors& arguments,
                                  const nanobind::callable& forward, nanobind::handle jvp) {
    // A graph keeps only a pointer to the name, and may outlive the class.
    static auto* const names = new std::set<std::string>;
    const auto run = [&](Context& context) {
      const nanobind::object results = python::call_python(forward, nanobind::make_tuple(context.needed_));
      context.saved_data["backward"] = python::share_with_library(nanobind::object(results[1]));
      context.save_for_backward(tensors_in("the saved values", nanobind::object(results[2])));
      context.mark_dirty(tensors_in("the dirty values", nanobind::object(results[3])));
      context.mark_non_differentiable(tensors_in("the non-differentiable values", nanobind::object(results[4])));
      context.set_materialize_grads(nanobind::cast<bool>(results[5]));
      if (!jvp.is_none()) context.save_for_forward(tensors_in("the saved values", nanobind::object(results[6])));
      return tensors_in("the outputs", nanobind::object(results[0]));
    };
    std::function<std::vector<Tensor>(Context&, const std::vector<Tensor>&)> push;
    if (!jvp.is_none())
      push = [&](Context& context, const std::vector<Tensor>& tangents) {
        return tensors_in("the tangents",
                          python::call_python(jvp, nanobind::make_tuple(tangents, context.saved_tensors())));
      };
    const auto apply = [&] {
      return Context::call(names->insert(name).first->c_str(), arguments, run, backward, push);
    };
    return is_observed() ? python::observe(name, arguments, apply) : apply();
  }
};

namespace python {
namespace {

using autograd::GradFn;

std::optional<GradFn> unless_leaf(const GradFn& node) { return node ? std::optional(node) : std::nullopt; }

std::vector<Tensor> listed(Maybe<Tensors> tensors) { return tensors.value_or(Tensors()); }

void run_backward(const Tensors& outputs, Maybe<Tensors> starts, Maybe<bool> retain_graph, bool create_graph,
                  Maybe<Tensors> inputs) {
  if (inputs && inputs->empty()) fail<ValueError>("backward: inputs must not be empty");
  autograd::backward(outputs, {listed(starts), retain_graph, create_graph, listed(inputs)});
}

/// Sets the grad mode for a `with` block. In Python, a Ctrl-C from the block's last operator would be raised as
/// `__exit__` began, and leave the mode set for good.
class GradModeBlock {
 public:
  /// Without `afterwards`, it goes back to the mode that it found. With `sets_tangents`, forward mode follows suit.
  GradModeBlock(bool enabled, Maybe<bool> afterwards, bool sets_tangents)
      : enabled_(enabled), sets_tangents_(sets_tangents), afterwards_(afterwards) {}

  void enter() {
    entries_.push_back({std::this_thread::get_id(), afterwards_.value_or(is_grad_enabled()), 0});
    if (sets_tangents_) entries_.back().tangent_limit = detail::limit_tangents(enabled_ ? UINT64_MAX : 0);
    set_grad_enabled(enabled_);
  }

  void exit() {
    const auto own = std::find_if(entries_.rbegin(), entries_.rend(),
                                  [](const auto& entry) { return entry.thread == std::this_thread::get_id(); });
    if (own == entries_.rend()) return;
    set_grad_enabled(own->enabled);
    if (sets_tangents_) detail::limit_tangents(own->tangent_limit);
    entries_.erase(std::next(own).base());
  }

 private:
  struct Entry {
    std::thread::id thread;
    bool enabled;
    std::uint64_t tangent_limit;
  };

  bool enabled_;
  bool sets_tangents_;
  std::optional<bool> afterwards_;
  /// The modes to go back to. One object may serve several threads.
  std::vector<Entry> entries_;
};

void bind_record(TensorClass& type, Operations& operations) {
  type.def_prop_rw(
      "requires_grad", [](In x) { return x.requires_grad(); }, [](In x, bool on) { x.requires_grad_(on); },
      "Whether operations on this tensor are recorded for gradients.");
  type.def_prop_rw(
      "grad", [](In x) { return to_lasting_python(without_python([&] { return x.grad(); })); },
      [](In x, Maybe<Tensor> gradient) { without_python([&] { x.set_grad(gradient.value_or(Tensor())); }); },
      nb::for_getter(nb::sig("def grad(self, /) -> Tensor | None")), nb::for_setter(nb::arg().none()),
      "What `backward` has added up, or None.");
  type.attr("grad") = type.attr("grad").attr("deleter")(nb::cpp_function([](In x) { x.zero_grad(); }));
  type.def_prop_rw(
      "data", [](In x) { return x.detach(); }, [](In x, In data) { x.set_data(data); },
      "`detach()`. Assigning to it points this tensor at other elements, and keeps its history.");
  type.def_prop_ro(
      "is_leaf", [](In x) { return x.is_leaf(); }, "Whether no recorded operation made this tensor.");
  type.def_prop_ro(
      "grad_fn", [](In x) { return unless_leaf(x.grad_fn()); }, "The recorded operation that made this tensor.");
  operations.method(
      "requires_grad_", "Sets `requires_grad`.", +[](In x, bool on) -> In { return x.requires_grad_(on); }, "input"_a,
      "requires_grad"_a = true);
  operations.method(
      "retain_grad", "Makes `backward` fill in `grad` though this is not a leaf.", +[](In x) { x.retain_grad(); },
      "input"_a);
  operations.method(
      "zero_grad", "Drops the gradient.", +[](In x) { x.zero_grad(); }, "input"_a);
  operations.method(
      "register_hook", "Calls `hook` with each gradient; what it returns, unless None, replaces that gradient.",
      +[](In x, const nb::typed<nb::callable, std::optional<Tensor>(Tensor)>& hook) {
        return x.register_hook(PythonHook{share_with_library(nb::object(hook))});
      },
      "input"_a, "hook"_a);
  operations.method(
      "register_post_accumulate_grad_hook",
      "Calls `hook` with this leaf each time that a pass has added to its `grad`.",
      +[](In x, const nb::typed<nb::callable, nb::object(Tensor)>& hook) {
        return x.register_post_accumulate_grad_hook(PythonHook{share_with_library(nb::object(hook))});
      },
      "input"_a, "hook"_a);
  operations.method(
      "backward", "Adds this tensor's derivative to the `grad` of the leaves behind it, from `gradient` or from ones.",
      +[](In x, Maybe<Tensor> gradient, Maybe<bool> retain_graph, bool create_graph, Maybe<Tensors> inputs) {
        if (!inputs) return x.backward(gradient.value_or(Tensor()), {retain_graph, create_graph});
        run_backward({{x}}, Tensors{{gradient.value_or(Tensor())}}, retain_graph, create_graph, inputs);
      },
      "input"_a, "gradient"_a = nb::none(), "retain_graph"_a = nb::none(), "create_graph"_a = false,
      "inputs"_a = nb::none());
}

void bind_passes(Operations& operations) {
  nb::class_<GradFn>(operations.module(), "Node", "A recorded operation.")
      .def("name", &GradFn::name, "The operation's name, as in `mul`.")
      .def_prop_ro(
          "next_functions",
          [](const GradFn& node) {
            nb::list next;
            for (const GradFn& input : node.next_functions()) next.append(nb::make_tuple(unless_leaf(input), 0));
            return nb::tuple(next);
          },
          "For each input, a pair that starts with what made it, or with None.")
      .def(
          "__eq__", [](const GradFn& a, const GradFn& b) { return a == b; }, nb::is_operator())
      .def("__hash__", [](const GradFn& node) { return nb::hash(nb::cast(node.name())); })
      .def("__repr__", [](const GradFn& node) { return "<gradient of " + node.name() + ">"; });
  nb::class_<autograd::HookHandle>(operations.module(), "HookHandle", "What `register_hook` returns.")
      .def("remove", &autograd::HookHandle::remove, "Takes the hook away.")
      .def("__enter__", [](nb::handle_t<autograd::HookHandle> self) { return self; })
      .def("__exit__", [](autograd::HookHandle& self, const nb::args&) { self.remove(); });

  operations.function("backward", "`Tensor.backward` from several tensors, in one pass.", &run_backward, "tensors"_a,
                      "grad_tensors"_a = nb::none(), "retain_graph"_a = nb::none(), "create_graph"_a = false,
                      nb::kw_only(), "inputs"_a = nb::none());
  operations.function(
      "grad", "The gradient of the sum of `outputs` for each of `inputs`. No `grad` is changed.",
      +[](const Tensors& outputs, const Tensors& inputs, Maybe<Tensors> starts, Maybe<bool> retain_graph,
          bool create_graph, bool only_inputs, Maybe<bool> allow_unused, bool is_grads_batched,
          bool materialize_grads) {
        if (!only_inputs) fail<ValueError>("grad: only_inputs must be true; use backward() to fill in grad");
        return autograd::grad(outputs, inputs,
                              {listed(starts), retain_graph, create_graph, allow_unused.value_or(false),
                               materialize_grads, is_grads_batched});
      },
      "outputs"_a, "inputs"_a, "grad_outputs"_a = nb::none(), "retain_graph"_a = nb::none(), "create_graph"_a = false,
      "only_inputs"_a = true, "allow_unused"_a = nb::none(), "is_grads_batched"_a = false,
      "materialize_grads"_a = false);
  operations.module().def("_set_grad_enabled", &set_grad_enabled);
  nb::class_<GradModeBlock>(operations.module(), "GradModeBlock", "The base of `no_grad` and its kin.")
      .def(nb::init<bool, Maybe<bool>, bool>(), "enabled"_a, "afterwards"_a = nb::none(), "sets_tangents"_a = false)
      .def("__enter__", &GradModeBlock::enter)
      .def("__exit__", [](GradModeBlock& self, const nb::args&) { self.exit(); });
  operations.module().def("_call_function", &detail::ScriptedFunction::call, nb::arg(), nb::arg(), nb::arg(),
                          nb::arg().none());
}

}  // namespace

void bind_autograd(TensorClass& type, Operations& operations) {
  Operations passes = operations.submodule("autograd", "plait.autograd");
  bind_passes(passes);
  bind_record(type, operations);
  operations.module().def("is_grad_enabled", &is_grad_enabled,
                          "Whether operations on this thread are recorded for gradients.");
}

}  // namespace python
}  // namespace plait
