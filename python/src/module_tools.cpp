// What Python's checkpoints, module hooks and `nn.utils` take from the library.

#include <forward_list>

#include <nanobind/stl/pair.h>

#include <plait/nn/utils.hpp>

#include "define.hpp"
#include "differentiation/backward_hooks.hpp"
#include "differentiation/recompute.hpp"
#include "nn/weight_norms.hpp"
#include "primitives/support/handles.hpp"

namespace plait::python {
namespace {

using List = std::vector<Tensor>;
using SharedObject = std::shared_ptr<nb::object>;

/// A Python function from tuples of tensors to tensors, which any thread may call, copy and drop.
class ListCallback {
 public:
  explicit ListCallback(nb::handle function) : function_(share_with_library(nb::borrow(function))) {}

  template <class... Lists>
  List operator()(const Lists&... lists) const {
    const HoldGil gil;
    const nb::object result = call_python(*function_, nb::make_tuple(lists...));
    auto tensors = read<Tensors>(result, {});
    if (!tensors) fail<TypeError>("backward: a hook must return None, or a tuple of tensors and Nones");
    return std::move(*tensors);
  }

 private:
  SharedObject function_;
};

/// The `with` blocks of this thread, innermost first.
std::forward_list<autograd::SavedTensorsHooks>& open_hooks() {
  thread_local std::forward_list<autograd::SavedTensorsHooks> blocks;
  return blocks;
}

void push_hooks(const nb::callable& pack, const nb::callable& unpack) {
  open_hooks().emplace_front(
      [pack = share_with_library(nb::object(pack))](In value) -> std::any {
        const HoldGil gil;
        return share_with_library(call_python(*pack, nb::make_tuple(value)));
      },
      [unpack = share_with_library(nb::object(unpack))](const std::any& kept) {
        const HoldGil gil;
        const nb::object value = call_python(*unpack, nb::make_tuple(*std::any_cast<const SharedObject&>(kept)));
        if (const Tensor* tensor = tensor_in(value)) return *tensor;
        fail<TypeError>("backward: an unpack hook must return a tensor, not {}", nb::inst_name(value).c_str());
      });
}

void bind_saving(nb::module_& module) {
  module.def("push_hooks", &push_hooks);
  module.def("pop_hooks", [] {
    // The block is taken off first, since freeing its functions can run a user's code.
    std::forward_list<autograd::SavedTensorsHooks> last;
    if (!open_hooks().empty()) last.splice_after(last.before_begin(), open_hooks(), open_hooks().before_begin());
  });
  module.def("shares_storage", [](In a, In b) { return storage_identity_of(a) == storage_identity_of(b); });
  module.def("checkpoint",
             [](const List& inputs, const nb::callable& first, const nb::callable& again, bool same_draws) {
               nb::object result;
               detail::run_checkpointed(inputs, [&] { result = call_python(first, nb::tuple()); }, ListCallback(again),
                                        {same_draws});
               return result;
             });
  module.def("reentrant_checkpoint",
             [](const List& inputs, const nb::callable& first, const nb::callable& again, bool same_draws) {
               return autograd::run_reentrant(inputs, ListCallback(first), ListCallback(again), {same_draws});
             });
  // Returns the inputs to use, and the function that gives the outputs to use.
  module.def("watch_gradients", [](const Tensors& inputs, const nb::callable& before, const nb::callable& after) {
    const autograd::BackwardHooks hooks{ListCallback(before), ListCallback(after)};
    return std::pair(hooks.watch_inputs(inputs),
                     nb::cpp_function([hooks](const Tensors& outputs) { return hooks.watch_outputs(outputs); }));
  });
}

void bind_weights(nb::module_& module) {
  const nb::call_guard<MayReleaseGil> long_work;
  module.def("norm_except_dim", &nn::norm_except_dim, long_work);
  module.def("with_lengths", &nn::with_lengths, long_work);
  module.def("as_weight_matrix", &nn::as_weight_matrix, long_work);
  module.def("draw_singular_vectors", &nn::draw_singular_vectors, long_work);
  module.def("refine_singular_vectors", &nn::refine_singular_vectors, long_work);
  module.def("over_singular_value", &nn::over_singular_value, long_work);
  module.attr("FIRST_POWER_STEPS") = nn::kFirstPowerSteps;
  module.def("parameters_to_vector", &nn::utils::parameters_to_vector, long_work);
  module.def("vector_to_parameters", &nn::utils::vector_to_parameters, long_work);
  module.def(
      "get_total_norm",
      [](const List& tensors, double order, bool raises) {
        return nn::utils::get_total_norm(tensors, {order, raises});
      },
      long_work);
  module.def(
      "clip_grads_with_norm",
      [](const List& parameters, Number most, In total) { nn::utils::clip_grads_with_norm_(parameters, most, total); },
      long_work);
  module.def(
      "fuse_batch_norm",
      [](const Tensors& x, double eps, bool transpose) {
        return nn::utils::fuse_batch_norm(x.at(0), x.at(1), x.at(2), x.at(3), {x.at(4), x.at(5), eps, transpose});
      },
      long_work);
}

}  // namespace

void bind_module_tools(nb::module_& module) {
  bind_saving(module);
  bind_weights(module);
}

}  // namespace plait::python
