#pragma once

// Winograd's transforms have a channel in each lane, so that images of any width fill their vectors. A task turns the
// planes of a panel of channels into pixels: a row of a panel's width for each place.

#include "backends/cpu/convolution/kernels.hpp"

namespace plait::cpu::conv {

/// The most 2x2 tiles of outputs in a TileBlock.
inline constexpr int64_t kMostTiles = 64;

/// The same rectangle of tiles in each of a few images.
struct TileBlock {
  Part images, rows, columns;

  int64_t size() const { return images.size * rows.size * columns.size; }
};

/// Cuts the outputs of a convolution into blocks, if it can into as many for each of `workers`.
class Tiling {
 public:
  Tiling(const Convolution& c, int workers);

  int64_t count() const { return images_.count * rows_.count * columns_.count; }
  TileBlock operator[](int64_t i) const {
    return {images_[i / columns_.count / rows_.count], rows_[i / columns_.count % rows_.count],
            columns_[i % columns_.count]};
  }
  /// No block is larger.
  int64_t most_tiles() const { return (*this)[0].size(); }
  /// No Footprint has more.
  int64_t most_pixels() const { return 1 + images_.most * (2 * rows_.most + 2) * (2 * columns_.most + 2); }

 private:
  Split columns_, rows_, images_;
};

/// The places that a block of tiles covers in the input or the output. Pixel 0 stands for all that are outside it.
class Footprint {
 public:
  static Footprint in_input(const Convolution& c, const TileBlock& block);
  static Footprint in_output(const Convolution& c, const TileBlock& block);

  Tiles tiles(int64_t channels) const { return {places_, block_.size(), channels}; }
  /// `channels` are at most a panel, and are numbered through the groups.
  void read(const float* images, Part channels, float* pixels) const;
  void write(const float* pixels, Part channels, float* images) const;

 private:
  /// The slides go from the images to the tiles.
  Footprint(const Window& window, int64_t channels, const TileBlock& block);
  template <int kSide>
  void find_places(const Window& window);
  /// Calls `f(element, pixel, length)` for each run of places in the first channel.
  template <class F>
  void for_each_run(const F& f) const;

  const gemm::Kernels<float>& gemm_ = products();
  int64_t panel_ = gemm_.geometry.panel;
  TileBlock block_;
  Part rows_, columns_;
  int64_t width_, plane_, image_;
  std::int32_t places_[16 * kMostTiles];
};

}  // namespace plait::cpu::conv
