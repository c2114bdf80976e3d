#pragma once

// PyTorch's format. Since version 1.6 it is a zip archive, with one folder that holds a pickle, `data.pkl`, and the
// elements of each storage that the pickle names, `data/KEY`. Before, it was five pickles in a row, and then the
// storages.

#include <plait/checkpoint.hpp>

#include "io/input.hpp"
#include "io/objects.hpp"
#include "io/output.hpp"

namespace plait::io {

class ZipReader;

struct PtContents {
  Graph graph;
  Survey survey = {};
};

bool is_pt_archive(const ZipReader& archive);
PtContents read_pt(ZipReader& archive, const LoadOptions& options);
PtContents read_old_pt(RandomInput& file, const LoadOptions& options);

struct Pickled;
void write_pt(Output& file, const Pickled& pickled);

/// What C++ lacks is given as docs/files.md says, with a `python_type`. Throws Fault if there would be too many copies
/// of shared objects.
Checkpoint checkpoint_of(const PtContents& contents);
/// Throws TypeError for a `python_type` that the format lacks.
Graph graph_of(const Checkpoint& checkpoint);

}  // namespace plait::io
