#pragma once

#include "array/array.hpp"
#include "ir/descriptors/scatter.hpp"
#include "primitives/picks.hpp"

namespace plait::kernels {

Array gather(const Array& table, const Picks& picks);
/// First settles the pending work that reads `table`, which must not overlap itself. `values` has the table's device
/// and dtype, broadcasts, and may overlap it.
void scatter(const Array& table, const Picks& picks, const Array& values, Combine combine);

using ScatterKind = ir::Scatter::Kind;

bool takes_scatter(ScatterKind kind, const Array& table);
/// For a kind that the backend takes. `take_out` fills `values`, which is new and has the picks' shape.
void scatter(ScatterKind kind, const Array& table, const Picks& picks, const Array& values, double factor = 1);

}  // namespace plait::kernels
