#pragma once

#include "array/array.hpp"
#include "fusion/fusion.hpp"
#include "ir/descriptors/scatter.hpp"

namespace plait::kernels {

using ScatterKind = ir::Scatter::Kind;

bool takes_scatter(ScatterKind kind, const Array& table);
/// As `fusion::scatter`, for a kind that the backend takes. `take_out` fills `values`, which is new and has the picks'
/// shape.
void scatter(ScatterKind kind, const Array& table, const fusion::Picks& picks, const Array& values, double factor = 1);

}  // namespace plait::kernels
