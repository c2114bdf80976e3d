// In a panel, the field at byte `o` of a block starts at byte `16 * o`, and has that field of 16 rows in turn. A field
// is a float16 or four other bytes.

#include <cstring>

#include "backends/cpu/partition.hpp"
#include "backends/cpu/quantized/blocks.hpp"
#include "backends/cpu/quantized/kernels.hpp"
#include "runtime/memory.hpp"

namespace plait::cpu::quantized {
namespace {

constexpr double kLeastBytesEach = 32 << 10;

/// Exchanges each bit of `mask` with the one `distance` above it.
std::uint32_t exchanged(std::uint32_t word, std::uint32_t mask, int distance) {
  const std::uint32_t differences = (word ^ word >> distance) & mask;
  return word ^ differences ^ differences << distance;
}

/// Moves bit `4 * quad + i` to bit `quad` of byte `i`, or back, so that one shift brings four bits to four bytes.
template <bool IsInverse>
void transpose_bits(std::byte* place) {
  // Each exchanges two digits of a bit's number: 0 and 3, 1 and 4, 0 and 2, then 1 and 2.
  constexpr std::pair<std::uint32_t, int> kExchanges[] = {
      {0x00aa00aa, 7}, {0x0000cccc, 14}, {0x0a0a0a0a, 3}, {0x0c0c0c0c, 2}};
  std::uint32_t word = 0;
  std::memcpy(&word, place, sizeof word);
#pragma GCC unroll 4
  for (int i = 0; i < 4; ++i)
    word = exchanged(word, kExchanges[IsInverse ? 3 - i : i].first, kExchanges[IsInverse ? 3 - i : i].second);
  std::memcpy(place, &word, sizeof word);
}

/// Copies one row between `blocks` and its `lane` of a panel.
template <bool IsInverse, class Plain, class Panel>
void move_row(const BlockTraits& format, int64_t count, Plain* blocks, Panel* panel, int64_t lane) {
  const int halves = format.scale_offset, halves_end = halves + (format.has_minimum ? 4 : 2);
  const int words = halves == 0 ? halves_end : 0, words_end = halves == 0 ? format.bytes : halves;
  const int bytes = format.bytes, bits = format.high.bits > 0 && format.high.span == 1 ? format.high.offset : 0;
  for (; count > 0; --count, blocks += bytes, panel += bytes * kPanelRows) {
    const auto move = [&](int offset, auto size) {
      if constexpr (IsInverse) {
        std::memcpy(blocks + offset, panel + offset * kPanelRows + lane * size, size);
      } else {
        std::memcpy(panel + offset * kPanelRows + lane * size, blocks + offset, size);
      }
    };
    for (int offset = halves; offset < halves_end; offset += 2) move(offset, std::integral_constant<int, 2>());
    for (int offset = words; offset < words_end; offset += 4) move(offset, std::integral_constant<int, 4>());
    if (bits == 0) continue;
    if constexpr (IsInverse) {
      transpose_bits<true>(blocks + bits);
    } else {
      transpose_bits<false>(panel + bits * kPanelRows + lane * 4);
    }
  }
}

}  // namespace

int64_t interleaved_bytes(const ir::BlockRows& rows) { return round_up(rows.count, kPanelRows) * rows.row_bytes(); }

void interleave(const ir::BlockRows& rows, const std::byte* blocks, bool is_mapped, std::byte* panels) {
  constexpr int64_t kPieceBytes = 4 << 20;
  const BlockTraits& format = traits(rows.format);
  const int64_t row_bytes = rows.row_bytes(), piece = divide_up(kPieceBytes, kPanelRows * row_bytes) * kPanelRows;
  std::memset(panels + rows.count / kPanelRows * kPanelRows * row_bytes, 0,
              rows.count % kPanelRows > 0 ? kPanelRows * row_bytes : 0);
  for (int64_t first = 0; first < rows.count; first += piece) {
    const int64_t end = std::min(first + piece, rows.count);
    const int workers = workers_for(static_cast<double>((end - first) * row_bytes), kLeastBytesEach);
    parallel_ranges(workers, divide_up(end - first, kPanelRows), [&](int, int64_t from, int64_t to) {
      for (int64_t row = first + from * kPanelRows; row < std::min(first + to * kPanelRows, end); ++row) {
        const int64_t lane = row % kPanelRows;
        move_row<false>(format, format.blocks_in(rows.columns), blocks + row * row_bytes,
                        panels + (row - lane) * row_bytes, lane);
      }
    });
    // A fault maps its neighbours too, so the last piece goes again.
    const int64_t since = std::max<int64_t>(first - piece, 0);
    if (is_mapped) drop_pages(const_cast<std::byte*>(blocks) + since * row_bytes, (end - since) * row_bytes);
  }
}

void deinterleave(const ir::BlockRows& rows, const std::byte* panels, const int64_t* places, int64_t count,
                  std::byte* blocks) {
  const BlockTraits& format = traits(rows.format);
  const int64_t row_bytes = rows.row_bytes();
  parallel_ranges(workers_for(static_cast<double>(count * row_bytes), kLeastBytesEach), count,
                  [&](int, int64_t begin, int64_t end) {
                    for (int64_t i = begin; i < end; ++i) {
                      const int64_t row = rows.first + (places != nullptr ? places[i] : i), lane = row % kPanelRows;
                      move_row<true>(format, format.blocks_in(rows.columns), blocks + i * row_bytes,
                                     panels + (row - lane) * row_bytes, lane);
                    }
                  });
}

}  // namespace plait::cpu::quantized
