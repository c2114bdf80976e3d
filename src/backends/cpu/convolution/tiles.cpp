#include "backends/cpu/convolution/tiles.hpp"

#include <algorithm>
#include <limits>

namespace plait::cpu::conv {
namespace {

/// Blocks of wide images are two tiles high, and so read fewer rows twice.
Split split_columns(int64_t tiles) { return {tiles, divide_up(tiles, kMostTiles / 2), 4}; }

int64_t tiles_along(const Slide& slide) { return divide_up(slide.output, 2); }

/// The places of the input that `tiles` cover.
Part covered(const Slide& slide, Part tiles) {
  const int64_t first = std::clamp<int64_t>(slide.place(tiles.first, 0), 0, slide.input);
  return {first, std::clamp(slide.place(tiles.first + tiles.size - 1, slide.kernel), first, slide.input) - first};
}

}  // namespace

Tiling::Tiling(const Convolution& c, int workers)
    : columns_(split_columns(tiles_along(c.window.columns))),
      rows_(Split::among(c.batch == 1 ? workers : 1, tiles_along(c.window.rows), kMostTiles / columns_[0].size, 1)),
      images_(Split::among(workers, c.batch, kMostTiles / (rows_.most * columns_[0].size), 1)) {}

Footprint Footprint::in_input(const Convolution& c, const TileBlock& block) {
  const auto tiled = [](const Slide& s) { return Slide{s.input, tiles_along(s), 4, 2, 1, s.padding}; };
  return {{tiled(c.window.rows), tiled(c.window.columns)}, c.groups * c.in, block};
}

Footprint Footprint::in_output(const Convolution& c, const TileBlock& block) {
  const auto tiled = [](const Slide& s) { return Slide{s.output, tiles_along(s), 2, 2}; };
  return {{tiled(c.window.rows), tiled(c.window.columns)}, c.groups * c.out, block};
}

Footprint::Footprint(const Window& window, int64_t channels, const TileBlock& block)
    : block_(block),
      rows_(covered(window.rows, block.rows)),
      columns_(covered(window.columns, block.columns)),
      width_(window.columns.input),
      plane_(window.inputs()),
      image_(channels * plane_) {
  if (window.rows.kernel == 4) {
    find_places<4>(window);
  } else {
    find_places<2>(window);
  }
}

template <int kSide>
void Footprint::find_places(const Window& window) {
  // A place is the sum of a row's offset and a column's, and negative if either is outside.
  constexpr std::int32_t kOutside = std::numeric_limits<std::int32_t>::min() / 2;
  std::int32_t down[2 * kMostTiles + 2];
  std::int32_t across[2 * kMostTiles + 2];
  const auto fill = [](const Slide& slide, Part tiles, Part inside, int64_t step, std::int32_t* offsets) {
    for (int64_t i = 0; i < 2 * tiles.size + kSide - 2; ++i) {
      const int64_t place = slide.place(tiles.first, i) - inside.first;
      offsets[i] = place >= 0 && place < inside.size ? static_cast<std::int32_t>(place * step) : kOutside;
    }
  };
  fill(window.rows, block_.rows, rows_, columns_.size * panel_, down);
  fill(window.columns, block_.columns, columns_, panel_, across);
  std::int32_t* place = places_;
  for (int64_t image = 0; image < block_.images.size; ++image) {
    const auto start = static_cast<std::int32_t>((1 + image * rows_.size * columns_.size) * panel_);
    for (int64_t row = 0; row < 2 * block_.rows.size; row += 2) {
      for (int64_t column = 0; column < 2 * block_.columns.size; column += 2) {
        for (int i = 0; i < kSide; ++i, place += kSide)
          for (int j = 0; j < kSide; ++j) place[j] = std::max(start + down[row + i] + across[column + j], 0);
      }
    }
  }
}

template <class F>
void Footprint::for_each_run(const F& f) const {
  const int64_t joined = columns_.size == width_ ? rows_.size : 1;
  for (int64_t image = 0; image < block_.images.size; ++image) {
    for (int64_t row = 0; row < rows_.size; row += joined) {
      f((block_.images.first + image) * image_ + (rows_.first + row) * width_ + columns_.first,
        1 + (image * rows_.size + row) * columns_.size, joined * columns_.size);
    }
  }
}

void Footprint::read(const float* images, Part channels, float* pixels) const {
  std::fill_n(pixels, panel_, 0.F);
  for_each_run([&](int64_t element, int64_t pixel, int64_t length) {
    gemm_.pack({images + channels.first * plane_ + element, 1, plane_}, length, channels.size,
               {pixels + pixel * panel_, panel_, panel_});
  });
}

void Footprint::write(const float* pixels, Part channels, float* images) const {
  // Planes may share the sets of L1, which has about this many ways.
  constexpr int64_t kPlanes = 8;
  for (int64_t done = 0; done < channels.size; done += kPlanes) {
    for_each_run([&](int64_t element, int64_t pixel, int64_t length) {
      gemm_.pack({pixels + pixel * panel_ + done, 1, panel_}, std::min(kPlanes, channels.size - done), length,
                 {images + (channels.first + done) * plane_ + element, plane_, panel_});
    });
  }
}

}  // namespace plait::cpu::conv
