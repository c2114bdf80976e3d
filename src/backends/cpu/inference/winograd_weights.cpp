// Packing a weight for Winograd's method, unless it is uneven. convolution/README.md says what that means.

#include <algorithm>

#include "backends/cpu/convolution/evenness.hpp"
#include "backends/cpu/inference/weights.hpp"

namespace plait::cpu::inference {
namespace {

/// The column of the result that lane `lane` of vector `v` of `panel` holds.
int64_t column_in(Panel panel, int64_t lanes, int64_t v, int64_t lane) {
  return (v == panel.vectors - 1 ? panel.last : panel.first + v * lanes) + lane;
}

bool has_exact_sums(const Filters& filters, int64_t columns) {
  for (int64_t column = 0; column < columns; ++column) {
    const std::span<const float> filter(filters.data + column * filters.column_step, 9 * filters.channels);
    if (conv::has_one_sign(filter) || conv::are_round_numbers(filter)) return true;
  }
  return false;
}

/// `numbers` count the filters by their lane among all the panels, and then by their channel.
std::vector<Stray> strays_among(std::span<const int64_t> numbers, const Filters& filters, const Panels& panels) {
  const int64_t lanes = panels.lanes();
  std::vector<Stray> strays;
  std::size_t vector_start = 0;
  int64_t panel = 0;
  for (const int64_t number : numbers) {
    const int64_t channel = number % filters.channels, lane = number / filters.channels % lanes;
    const int64_t vector = number / filters.channels / lanes;
    if (strays.empty() || strays.back().vector != vector) vector_start = strays.size();
    while (panels.first_vector(panel + 1) <= vector) ++panel;
    auto stray =
        std::ranges::find(strays.begin() + static_cast<int64_t>(vector_start), strays.end(), channel, &Stray::channel);
    if (stray == strays.end()) stray = strays.insert(stray, {vector, channel, {}});
    const int64_t column = column_in(panels[panel], lanes, vector - panels.first_vector(panel), lane);
    for (int64_t tap = 0; tap < 9; ++tap)
      stray->taps[tap][lane] =
          filters.data[column * filters.column_step + channel * filters.channel_step + tap * filters.tap_step];
  }
  return strays;
}

}  // namespace

std::shared_ptr<const Packed> pack_for_winograd(const Filters& filters, const Panels& panels) {
  // Input channels that are judged together, as by the kernels for planes.
  constexpr int64_t kJudged = 128;
  // A stray costs about three times what Winograd's method does for its vector, and the direct method twice.
  constexpr int64_t kVectorsForEachStray = 4;
  constexpr int64_t kGathered = conv::Evenness::kMostRows;
  const int64_t channels = filters.channels, lanes = panels.lanes();
  const auto uneven = [&] { return std::make_shared<Packed>(panels, 0); };
  if (has_exact_sums(filters, panels.columns_of({0, panels.count()}).size)) return uneven();

  auto result = std::make_shared<Packed>(panels, kPoints * channels);
  const conv::Convolution shape{{}, 1, 1, channels, panels.width()};
  conv::Evenness evenness(shape);
  const conv::Split depths(channels, divide_up(channels, kJudged), kGathered);
  const int workers = workers_for(static_cast<double>(panels.width() * channels * 9), conv::kElementsPerWorker);
  const conv::PerWorker<float> gathered(workers, 9 * kGathered * conv::Spreads::kChannels);
  conv::parallel_tasks(workers, panels.count() * depths.count, [&](int worker, int64_t task) {
    const int64_t i = task / depths.count, width = panels[i].vectors * lanes;
    const auto [first, count] = depths[task % depths.count];
    conv::Spreads spreads{};
    for (int64_t c = first; c < first + count && evenness.is_even(); c += kGathered) {
      const conv::Filters some{gathered[worker], width, std::min(kGathered, first + count - c), width};
      filters.gather(panels[i], lanes, {c, some.count}, some.data);
      evenness.survey(some, panels.first_vector(i) * lanes, c, spreads);
      conv::kernels().transform_filters(some, {result->panel(panels, i) + c * width, channels * width, width});
    }
    evenness.judge(spreads, width);
  });
  if (!evenness.is_even()) return uneven();
  result->strays = strays_among(evenness.sorted_strays(), filters, panels);
  if (std::ssize(result->strays) * kVectorsForEachStray > panels.width() / lanes * channels) return uneven();
  return result;
}

}  // namespace plait::cpu::inference
