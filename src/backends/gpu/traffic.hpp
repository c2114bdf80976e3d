#pragma once

#include "backends/gpu/encoded.hpp"
#include "backends/gpu/spoilage.hpp"
#include "ir/backend.hpp"

// What each kind of work writes, and the doubt that it takes there from what it reads.
namespace plait::gpu {

struct Write {
  void* memory;
  Region region;
  Doubt doubt;
};
using Writes = InlineVector<Write, 2>;

/// Each result takes only from the inputs that lead to it, since a pass may hold unrelated chains.
Writes writes_of(const Program& program, const Spoilage& spoilage);
Writes writes_of(const Product& product, const Spoilage& spoilage);
Writes writes_of(const EncodedProduct& product, const Spoilage& spoilage);
Writes writes_of(const Decoding& decoding, const Spoilage& spoilage);
Writes writes_of(const Scan& scan, const Spoilage& spoilage);
Writes writes_of(const Sort& sort, const Spoilage& spoilage);

// `check` is the one that the selection's own indices get.
Writes writes_of_gather(const Selection& selection, std::size_t check, const Spoilage& spoilage);
Writes writes_of_scatter(const Selection& selection, std::size_t check, const Spoilage& spoilage);

}  // namespace plait::gpu
