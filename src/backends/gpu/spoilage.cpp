#include "backends/gpu/spoilage.hpp"

#include <algorithm>

#include "core/fail.hpp"

namespace plait::gpu {
namespace {

// Of one allocation. Each launch looks through those of its operands.
constexpr std::size_t kMostMarks = 256;
// A program need never synchronise, and its threads may end.
constexpr std::size_t kMostUnreported = 4096;
constexpr std::ptrdiff_t kMostUnreportedOfAThread = 64;

[[noreturn]] void raise(const BadIndex& fault, const char* circumstance) {
  fail<IndexError>("{}: index {} is out of range for a dimension of size {} ({})", fault.operation, fault.index,
                   fault.extent, circumstance);
}

}  // namespace

Doubt& Doubt::operator|=(const Doubt& other) {
  checks |= other.checks;
  if (other.fault != nullptr && (fault == nullptr || other.fault->number < fault->number)) fault = other.fault;
  return *this;
}

void Spoilage::make_room() {
  if (is_crowded_ || check_.open_count() == IndexCheck::kMostOpen) settle();
}

Doubt Spoilage::of(void* memory, const Region& region) const {
  Doubt doubt;
  const auto found = marks_.find(memory);
  if (found == marks_.end()) return doubt;
  for (auto mark = found->second.rbegin(); mark != found->second.rend(); ++mark) {
    if (mark->region.may_meet(region)) doubt |= mark->doubt;
    if (mark->region.covers(region)) break;
  }
  return doubt;
}

void Spoilage::overwrite(void* memory, Region region, const Doubt& doubt) {
  if (!doubt && !marks_.contains(memory)) return;
  Marks& marks = marks_[memory];
  // Several sound writes may replace a mark between them: strided ones by joining, and dense ones by cutting it.
  for (auto mark = marks.rbegin(); !doubt && mark != marks.rend() && !mark->doubt;) {
    const auto both = region.joined(mark->region);
    region = both.value_or(region);
    mark = both ? marks.rbegin() : std::next(mark);
  }
  std::erase_if(marks, [&](const Mark& mark) { return region.covers(mark.region); });
  for (std::size_t i = 0; region.is_dense() && i < marks.size(); ++i) {
    const Region old = marks[i].region;
    if (!old.is_dense() || !old.may_meet(region)) continue;
    const bool has_head = old.begin() < region.begin();
    marks[i].region = has_head ? Region(old.begin(), region.begin()) : Region(region.end(), old.end());
    if (has_head && region.end() < old.end())
      marks.insert(marks.begin() + static_cast<std::ptrdiff_t>(i), {Region(region.end(), old.end()), marks[i].doubt});
  }
  if (doubt || std::ranges::any_of(marks, [&](const Mark& mark) { return mark.doubt && mark.region.may_meet(region); }))
    marks.push_back({region, doubt});
  is_crowded_ |= marks.size() > kMostMarks;
  if (marks.empty()) forget(memory);
}

void Spoilage::verify(void* memory, const Region& region) {
  if (of(memory, region).checks.any()) settle();
  const auto fault = of(memory, region).fault;
  if (fault == nullptr) return;
  // One mistake is often met twice, as by a lookup and by its gradient.
  std::erase_if(unreported_, [&](const auto& other) {
    return other->thread == fault->thread && other->index == fault->index && other->extent == fault->extent;
  });
  raise(*fault, "a GPU reports this when a result that it spoilt is read");
}

void Spoilage::report_own() {
  settle();
  const auto is_own = [thread = thread_number()](const auto& fault) { return fault->thread == thread; };
  const auto first = std::ranges::find_if(unreported_, is_own);
  if (first == unreported_.end()) return;
  const auto fault = *first;
  std::erase_if(unreported_, is_own);
  raise(*fault, "this thread gave it to the GPU before it synchronised");
}

void Spoilage::settle() {
  if (check_.open_count() == 0 && !is_crowded_) return;
  const auto failed = check_.close_all();
  for (auto entry = marks_.begin(); entry != marks_.end();) {
    for (Mark& mark : entry->second) {
      for (const auto& [check, fault] : failed)
        if (mark.doubt.fault == nullptr && mark.doubt.checks[check]) mark.doubt.fault = fault;
      mark.doubt.checks.reset();
    }
    tidy(entry->second);
    entry = entry->second.empty() ? marks_.erase(entry) : std::next(entry);
  }
  is_crowded_ = false;
  for (const auto& [check, fault] : failed) remember(fault);
}

void Spoilage::tidy(Marks& marks) {
  auto kept = marks.begin();
  for (const Mark& mark : marks) {
    const auto is_hidden = [&](const Mark& older) { return older.doubt && older.region.may_meet(mark.region); };
    if (mark.doubt || std::any_of(marks.begin(), kept, is_hidden)) *kept++ = mark;
  }
  marks.erase(kept, marks.end());
  if (marks.size() <= kMostMarks / 2) return;
  // So many spoilt pieces count as one, with all that lies between them.
  Mark& whole = marks.front();
  for (const auto& [region, doubt] : marks)
    if (doubt)
      whole.region = {std::min(whole.region.begin(), region.begin()), std::max(whole.region.end(), region.end())};
  marks.erase(marks.begin() + 1, marks.end());
}

void Spoilage::remember(const std::shared_ptr<const BadIndex>& fault) {
  const auto has_its_thread = [&](const auto& other) { return other->thread == fault->thread; };
  if (std::ranges::count_if(unreported_, has_its_thread) == kMostUnreportedOfAThread)
    unreported_.erase(std::ranges::find_if(unreported_, has_its_thread));
  if (unreported_.size() == kMostUnreported) unreported_.erase(unreported_.begin());
  unreported_.push_back(fault);
}

}  // namespace plait::gpu
