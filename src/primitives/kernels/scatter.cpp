#include "primitives/kernels/scatter.hpp"

#include "fusion/selection.hpp"
#include "primitives/kernels/call.hpp"
#include "primitives/kernels/granted.hpp"

namespace plait::kernels {

bool takes_scatter(ScatterKind kind, const Array& table) { return static_cast<bool>(ask(ir::Scatter{kind}, {&table})); }

void scatter(ScatterKind kind, const Array& table, const fusion::Picks& picks, const Array& values, double factor) {
  KernelCall call = ask(ir::Scatter{kind, factor}, {&table});
  if (!call) fail_declined(picks.operation);
  fusion::with_written_selection(table, picks, values, [&call](const Selection& selection) {
    call.descriptor.selection = &selection;
    call.run({}, nullptr, {static_cast<double>(numel(selection.shape))});
  });
}

}  // namespace plait::kernels
