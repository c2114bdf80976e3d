#include <plait/func.hpp>

#include "autograd/stand_ins.hpp"
#include "autograd/views.hpp"
#include "primitives/common.hpp"

namespace plait::func {

Pushforward flat::jvp(const FlatFunction& f, const std::vector<Tensor>& primals, const std::vector<Tensor>& tangents) {
  if (primals.size() != tangents.size())
    fail<ValueError>("jvp: there are {} primals and {} tangents", primals.size(), tangents.size());
  Pushforward result;
  {
    const autograd::ForwardLevel level;
    autograd::StandIns stand_ins;
    std::vector<Tensor> duals = primals;
    for (std::size_t i = 0; i < duals.size(); ++i) {
      if (!tangents[i].defined()) continue;
      check_floating("jvp", primals[i].dtype());
      if (tangents[i].shape() != primals[i].shape())
        fail<ShapeError>("jvp: primal {} has shape {} and its tangent {}", i, primals[i].shape(), tangents[i].shape());
      duals[i] = stand_ins.add(autograd::recorded_alias("jvp", primals[i]), primals[i], pass_through);
      // A copy, since `f` may write to the caller's.
      level.attach(duals[i], tangents[i].to(primals[i]).clone());
    }
    result.outputs = f(duals);
    for (Tensor& y : result.outputs) {
      result.tangents.push_back(level.tangent_of(y));
      if (const Tensor original = stand_ins.original_under(y); original.defined())
        y = autograd::as_view_of(autograd::recorded_alias("jvp", y), original, impl_of(y).is_untracked_view);
    }
  }
  // One tensor can be the tangent of several.
  for (Tensor& tangent : result.tangents)
    if (tangent.defined() && !autograd::is_exclusive(tangent)) tangent = tangent.clone();
  return result;
}

}  // namespace plait::func
