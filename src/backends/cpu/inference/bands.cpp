// Runs a few convolutions depth first. A task takes a band of rows through all of them, so that what lies between them,
// and the transposed copies of planes at either end, never leave its L2.

#include <array>
#include <atomic>
#include <cstring>
#include <new>

#include "backends/cpu/inference/stage.hpp"

namespace plait::cpu::inference {
namespace {

using conv::Split;

constexpr std::size_t kMostStages = ir::kMostFeeders + 1;
/// Of all the levels of a band. With the weights, they fit an L2 of 512 KiB.
constexpr int64_t kBandBytes = 384 << 10;
/// Each band reads all the weights, which so many results repay.
constexpr int64_t kLeastPixels = 192;

/// The rows of the input that `rows` of the output read.
Part rows_read(const Slide& slide, Part rows) {
  const auto clamped = [&](int64_t row) { return std::clamp<int64_t>(row, 0, slide.input); };
  const int64_t first = clamped(slide.place(rows.first, 0));
  return {first, clamped(slide.place(rows.first + rows.size - 1, 0) + slide.extent()) - first};
}

/// Level `i` is the input of stage `i`, and the last level is the result.
class Pipeline {
 public:
  Pipeline(std::span<Stage* const> stages, float* y)
      : stages_(stages),
        x_(stages[0]->described().x),
        y_(y),
        images_(x_.size(0)),
        height_(stages.back()->window().rows.output) {
    choose_bands();
  }

  /// Returns false if Winograd's method has met a sum that is not finite.
  bool run() {
    const Split images(images_, divide_up(images_, band_images_), 1);
    // Winograd's tiles start on even rows.
    const Split rows(height_, band_rows_ == height_ ? 1 : evenly(divide_up(height_, band_rows_)), 2);
    const int64_t bands = images.count * rows.count;
    const int workers = static_cast<int>(std::min<int64_t>(workers_, bands));
    std::array<int64_t, kMostStages + 2> starts{};
    for (std::size_t level = 0; level <= last(); ++level)
      starts[level + 1] = starts[level] + round_up(floats_in(level, images.most, rows.most), kMostLanes);
    int64_t scratch = 0;
    for (Stage* stage : stages_) scratch = std::max(scratch, stage->scratch());
    const conv::PerWorker<float> memory(workers, starts[last() + 1] + scratch * (bands == 1 ? workers_ : 1));
    InlineVector<Worker, 4> states;
    for (int i = 0; i < workers; ++i) {
      Worker& worker = states.emplace_back(Worker{.scratch = memory[i] + starts[last() + 1], .is_alone = bands == 1});
      for (std::size_t level = 0; level <= last(); ++level) worker.levels[level].data = memory[i] + starts[level];
    }

    conv::parallel_tasks(workers, bands, [&](int worker, int64_t band) {
      try {
        if (is_finite_) fill(states[worker], last(), {images[band / rows.count], rows[band % rows.count]});
      } catch (const std::bad_alloc&) {
        has_failed_ = true;
      }
    });
    if (has_failed_) throw std::bad_alloc();
    for (Stage* stage : stages_)
      if (stage->epilogue().takes_blocks()) stage->epilogue().end(nullptr);
    return is_finite_;
  }

 private:
  struct Level {
    float* data = nullptr;
    Band held = {};
  };

  struct Worker {
    std::array<Level, kMostStages + 1> levels = {};
    float* scratch;
    /// Whether it has the only band, whose stages then share out their own work.
    bool is_alone;
  };

  std::size_t last() const { return stages_.size(); }
  int64_t row_step(std::size_t level) const {
    if (level == last()) return stages_.back()->window().columns.output * stages_.back()->columns();
    return stages_[level]->window().columns.input * stages_[level]->described().x.size(1);
  }
  bool is_in_place(std::size_t level) const {
    if (level == last()) return y_ != nullptr;
    return level == 0 && lies_in_pixels(x_) && !stores_padding(stages_[0]->described());
  }

  /// The room that a level needs for a band of the result.
  int64_t floats_in(std::size_t level, int64_t images, int64_t rows) const {
    if (is_in_place(level)) return 0;
    rows = std::min(rows, height_);
    for (std::size_t i = last(); i-- > level;) {
      const Slide& slide = stages_[i]->window().rows;
      rows = rows >= slide.output ? slide.input : std::min((rows - 1) * slide.stride + slide.extent(), slide.input);
    }
    return images * rows * row_step(level);
  }

  int64_t bytes_in(int64_t images, int64_t rows) const {
    int64_t floats = 0;
    for (std::size_t level = 0; level <= last(); ++level) floats += floats_in(level, images, rows);
    return floats * static_cast<int64_t>(sizeof(float));
  }

  /// At least `count` bands of an image, so that all of them divide among the workers.
  int64_t evenly(int64_t count) const { return images_ % workers_ == 0 ? count : round_up(count, workers_); }

  void choose_bands() {
    const int64_t width = stages_.back()->window().columns.output;
    for (Stage* stage : stages_) workers_ = std::max(workers_, stage->workers(images_ * stage->window().outputs()));
    band_images_ = images_;
    band_rows_ = height_;
    const auto takes_blocks = [](Stage* stage) { return stage->epilogue().takes_blocks(); };
    if (bytes_in(images_, height_) <= kBandBytes || !std::ranges::all_of(stages_, takes_blocks)) return;
    const int64_t least_rows = round_up(divide_up(kLeastPixels, width), 2);
    if (images_ * height_ < least_rows * workers_) return;
    if (bytes_in(1, height_) <= kBandBytes || height_ <= least_rows) {
      const int64_t images = std::max(kBandBytes / bytes_in(1, height_), divide_up(least_rows, height_));
      band_images_ = divide_up(images_, round_up(divide_up(images_, images), workers_));
      return;
    }
    band_images_ = 1;
    for (band_rows_ = least_rows; bytes_in(1, band_rows_ + 2) <= kBandBytes;) band_rows_ += 2;
  }

  /// Makes a level hold `band`. Rows that it holds already, as the halo of the band before, are moved and not computed.
  void fill(Worker& worker, std::size_t index, Band band) {
    Level& level = worker.levels[index];
    const Band held = std::exchange(level.held, band);
    const int64_t step = row_step(index), skipped = band.rows.first - held.rows.first;
    const bool continues = band.images.size == 1 && held.images.size == 1 && band.images.first == held.images.first;
    const int64_t kept =
        continues && skipped >= 0 ? std::clamp<int64_t>(held.rows.size - skipped, 0, band.rows.size) : 0;
    if (kept > 0) std::memmove(level.data, level.data + skipped * step, kept * step * sizeof(float));
    band.rows = {band.rows.first + kept, band.rows.size - kept};
    if (band.rows.size == 0) return;
    float* const to = level.data + kept * step;
    if (index > 0) return compute(worker, index - 1, band, to);
    const Window &given = stages_[0]->described().window, &staged = stages_[0]->window();
    stage_pixels(x_, given.rows.padding - staged.rows.padding, given.columns.padding - staged.columns.padding,
                 staged.columns.input, band, to);
  }

  /// Runs stage `index` for `band` of its result.
  void compute(Worker& worker, std::size_t index, Band band, float* to) {
    Stage& stage = *stages_[index];
    const Slide& slide = stage.window().rows;
    const Part read = band.rows.size == slide.output ? Part{0, slide.input} : rows_read(slide, band.rows);
    Pixels x{worker.levels[index].data, stage.window(), stage.described().x.size(1), row_step(index),
             read.size * row_step(index)};
    x.window.rows = {read.size,    band.rows.size, slide.kernel,
                     slide.stride, slide.dilation, read.first - slide.place(band.rows.first, 0)};
    if (is_in_place(index)) {
      x.image_step = x_.layout->strides[0];
      x.row_step = x_.layout->strides[2];
      x.data = x_.data<const float>() + x.start_of(band.images.first, read.first, 0);
    } else {
      fill(worker, index, {band.images, read});
    }
    const int64_t width = stage.window().columns.output;
    const Part rows{(band.images.first * slide.output + band.rows.first) * width,
                    band.images.size * band.rows.size * width};
    if (is_in_place(index + 1)) to = y_ + rows.first * stage.columns();
    if (!stage.run({rows, to, worker.is_alone ? std::min(stage.workers(rows.size), workers_) : 1}, x, worker.scratch)) {
      is_finite_ = false;
    } else if (!stage.epilogue().takes_blocks()) {
      stage.epilogue().end(to);
    }
  }

  std::span<Stage* const> stages_;
  const ir::Operand& x_;
  float* y_;
  int64_t images_, height_;
  int workers_ = 1;
  int64_t band_images_ = 0, band_rows_ = 0;
  std::atomic<bool> is_finite_ = true, has_failed_ = false;
};

}  // namespace

void run_in_bands(std::span<Stage* const> stages, float* y) {
  if (Pipeline(stages, y).run()) return;
  for (Stage* stage : stages) stage->pack_for_direct_method();
  Pipeline(stages, y).run();
}

}  // namespace plait::cpu::inference
