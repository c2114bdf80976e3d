#pragma once

// Every kernel works on a staged copy of each plane: padded, and split into phases of the places that are a stride
// apart. There, whatever the stride and the dilation, one tap of neighbouring outputs is one run of memory.

#include <span>
#include <vector>

#include "backends/cpu/convolution/convolution.hpp"
#include "backends/cpu/convolution/tasks.hpp"

namespace plait::cpu::conv {

/// Place `i` of phase `p` is place `remainders[p] + i * stride` of the padded input.
struct PhasedSlide : Slide {
  PhasedSlide(const Slide& slide, bool is_whole);

  /// `remainders.size()` if there is none.
  int64_t phase_of(int64_t remainder) const;

  /// In ascending order.
  std::vector<int64_t> remainders;
  int64_t length;
};

/// A staged plane is `[row phases, column phases, rows.length, pitch]`, and then slack. A staged volume is such a plane
/// for each place of its padded depth.
struct Phases {
  /// Places that no window meets are left out, unless `is_whole`.
  explicit Phases(const Window& window, bool is_whole = false, const Slide& depth = {});

  int64_t start(int64_t row_phase, int64_t column_phase) const {
    return (row_phase * std::ssize(columns.remainders) + column_phase) * rows.length * pitch;
  }

  PhasedSlide rows;
  PhasedSlide columns;
  Slide depth;
  int64_t pitch;
  /// Of a plane, and of all the planes of a channel.
  int64_t plane_size, size;
  /// Whether the input is laid out so already, in rows of whole vectors. There is then no slack.
  bool is_input;
  /// Output (i, j) has tap `t` at `taps[t] + i * pitch + j`.
  std::vector<int64_t> taps;
};

/// At most a vector of neighbouring outputs: where they start in staged images and in a row of a matrix.
struct Piece {
  int64_t staged;
  int64_t matrix;
  int64_t count;
};

/// Cuts `outputs`, which are numbered through images that lie `image_size` apart, into pieces. The matrix
/// is row-major if `panel_size` is 0, and else in panels that lie so far apart. There must be room for a piece each.
std::span<const Piece> cut_into_pieces(const Phases& phases, int64_t image_size, Part outputs, int64_t panel_size,
                                       Piece* pieces);

/// All the channels of `x`, staged with zeros for padding.
class Staged {
 public:
  Staged(const Phases& phases, const float* x, int64_t channels);

  const float* data() const { return data_; }

 private:
  Scratch<float> memory_;
  const float* data_;
};

/// `planes * size`; throws ShapeError if that overflows.
int64_t staged_size(int64_t planes, int64_t size);

inline const gemm::Kernels<float>& products() { return std::get<gemm::Kernels<float>>(gemm::kernel_table()); }

}  // namespace plait::cpu::conv
