#include "backends/cpu/jit/registers.hpp"

#include <algorithm>
#include <bit>
#include <bitset>

namespace plait::cpu::jit {

Registers::Registers(Recipe recipe, int available) {
  const auto has_operands = [](const Step& step) { return info(step.op).arity > 0; };
  std::array<std::size_t, kMostSteps> last_use;
  for (std::size_t s = 0; s < recipe.size(); ++s) {
    last_use[s] = s;
    if (has_operands(recipe[s]))
      for (const std::uint8_t arg : recipe[s].args) last_use[arg] = s;
  }

  // Groups of registers are numbered first, since their size depends on how many there are.
  std::bitset<kMostSteps> taken;
  int groups = 1;
  for (std::size_t s = 0; s < recipe.size(); ++s) {
    if (is_fixed(recipe[s])) continue;
    if (has_operands(recipe[s]))
      for (const std::uint8_t arg : recipe[s].args)
        if (last_use[arg] == s && !is_fixed(recipe[arg])) taken[first[arg]] = false;
    for (first[s] = 0; taken[first[s]];) ++first[s];
    taken[first[s]] = last_use[s] > s;
    groups = std::max(groups, first[s] + 1);
  }
  copies = std::min<int>(4, std::bit_floor<unsigned>(available / groups));

  for (std::size_t s = 0; s < recipe.size(); ++s) {
    if (is_fixed(recipe[s])) {
      slot[s] = fixed++;
      first[s] = groups * copies + slot[s] < available ? groups * copies + slot[s] : -1;
    } else {
      first[s] *= copies;
    }
  }
}

}  // namespace plait::cpu::jit
