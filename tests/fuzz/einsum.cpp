// The input is an equation, then a line break and bytes that choose the operands. A second reading of the equation says
// whether plait should take it, and plain loops give the result.

#include <algorithm>
#include <array>
#include <map>
#include <utility>

#include <plait/plait.hpp>

#include "fuzz/target.hpp"

namespace plait::fuzz {
namespace {

/// A letter for each dimension. "..." is first read as kDots, and then spelled out in digits that count down to '0'.
using Word = std::string;
using Sizes = std::map<char, std::int64_t>;

constexpr char kDots = '.';
constexpr double kMostSteps = 4096;
constexpr std::size_t kMostOperands = 24;

std::optional<Word> read_word(std::string_view text) {
  Word word;
  while (!text.empty()) {
    const bool is_dots = text.starts_with("...") && word.find(kDots) == Word::npos;
    const char letter = text[0];
    if (is_dots || (letter >= 'a' && letter <= 'z') || (letter >= 'A' && letter <= 'Z')) {
      word += letter;
    } else if (letter != ' ') {
      return std::nullopt;
    }
    text.remove_prefix(is_dots ? 3 : 1);
  }
  return word;
}

Word spelled_out(Word word, int count) {
  Word digits;
  while (count-- > 0) digits += static_cast<char>('0' + count);
  const std::size_t dots = word.find(kDots);
  return dots == Word::npos ? word : word.replace(dots, 1, digits);
}

double steps_over(const Shape& shape) {
  double steps = 1;
  for (const std::int64_t size : shape) steps *= static_cast<double>(std::max<std::int64_t>(size, 1));
  return steps;
}

struct Operand {
  Word word;
  Shape shape;
  bool is_transposed = false;
  std::vector<std::int64_t> elements = {};

  Tensor to_tensor(DType dtype) const {
    const Tensor dense = tensor(elements).to(dtype).view(shape);
    return is_transposed ? dense.T().contiguous().T() : dense;
  }

  std::size_t offset(const Sizes& place) const {
    std::size_t offset = 0;
    for (std::size_t d = 0; d < word.size(); ++d) offset = offset * shape[d] + (shape[d] == 1 ? 0 : place.at(word[d]));
    return offset;
  }
};

class Problem {
 public:
  Problem(std::string_view equation, std::string_view choices) : choices_(choices) {
    const std::size_t arrow = equation.find("->");
    const std::string inputs = std::string(equation.substr(0, arrow)) + ',';
    for (std::string_view rest = inputs; !rest.empty();) add_operand(take_until(rest, ","));
    const std::optional<Word> word = arrow == Word::npos ? implied_output() : read_word(equation.substr(arrow + 2));
    result.word = spelled_out(word.value_or(""), most_dots_);
    is_valid &= word.has_value() && std::ssize(result.word) <= max_rank;
    for (const char letter : result.word) {
      is_valid &= sizes_.contains(letter) && std::ranges::count(result.word, letter) == 1;
      if (is_valid) result.shape.push_back(sizes_[letter]);
    }
  }

  bool is_small() const {
    Shape all;
    for (const auto& [letter, size] : sizes_) all.push_back(size);
    const auto fits = [](const Operand& each) {
      return each.shape.size() <= max_rank && steps_over(each.shape) <= kMostSteps;
    };
    return operands.size() <= kMostOperands && steps_over(all) <= kMostSteps && std::ranges::all_of(operands, fits);
  }

  void fill_operands() {
    std::uint32_t state = 1;
    for (Operand& operand : operands) {
      operand.elements.resize(count_of(operand.shape));
      for (std::int64_t& element : operand.elements) {
        state = state * 1664525 + 1013904223;
        element = std::array{-2, -1, 1, 2}[state >> 30];
      }
    }
  }

  /// Wraps around as int64 does.
  std::vector<std::int64_t> summed_products() const {
    std::vector<std::uint64_t> sums(count_of(result.shape));
    Sizes place;
    std::int64_t steps = 1;
    for (const auto& [letter, size] : sizes_) steps *= size;
    for (std::int64_t step = 0; step < steps; ++step) {
      for (std::int64_t rest = step; const auto& [letter, size] : sizes_)
        place[letter] = std::exchange(rest, rest / size) % size;
      std::uint64_t product = 1;
      for (const Operand& operand : operands) product *= operand.elements[operand.offset(place)];
      sums[result.offset(place)] += product;
    }
    return {sums.begin(), sums.end()};
  }

  std::vector<Operand> operands;
  Operand result;
  bool is_valid = true;

 private:
  static std::size_t count_of(const Shape& shape) {
    return std::ranges::count(shape, 0) > 0 ? 0 : static_cast<std::size_t>(steps_over(shape));
  }

  std::int64_t any_size() { return std::array{2, 3, 1, 2, 1, 5, 1, 0}[take_byte(choices_) % 8]; }

  void add_operand(std::string_view text) {
    const unsigned choice = take_byte(choices_);
    const std::optional<Word> word = read_word(text);
    const int dots = word && word->find(kDots) != Word::npos ? static_cast<int>(choice % 16) : 0;
    most_dots_ = std::max(most_dots_, dots);
    Operand operand{spelled_out(word.value_or(""), dots), {}, (choice & 16) != 0};
    is_valid &= word.has_value();
    for (const char letter : operand.word) {
      // Most often a letter has the size that it had before.
      const bool is_free = !sizes_.contains(letter) || (choice & 32) != 0;
      const std::int64_t size = is_free ? any_size() : sizes_[letter];
      std::int64_t& shared = sizes_.try_emplace(letter, 1).first->second;
      if (shared == 1) shared = size;
      operand.shape.push_back(size);
      is_valid &= (size == 1 || size == shared) && size == operand.shape[operand.word.find(letter)];
    }
    if (choice == 255 && dots == 0) {
      operand.shape.push_back(1);
      is_valid = false;
    }
    operands.push_back(operand);
  }

  Word implied_output() const {
    Word all;
    for (const Operand& operand : operands) all += operand.word;
    Word word(1, kDots);
    for (const auto& [letter, size] : sizes_)
      if (letter >= 'A' && std::ranges::count(all, letter) == 1) word += letter;
    return word;
  }

  std::string_view choices_;
  Sizes sizes_;
  int most_dots_ = 0;
};

bool check_einsum(std::string_view input) {
  const std::string_view equation = take_until(input, "\n");
  const unsigned choice = take_byte(input);
  Problem problem(equation, input);
  if (!problem.is_small()) return false;
  problem.fill_operands();
  // Up to this many, no sum is too large for float32 to hold exactly.
  const DType dtype = problem.operands.size() <= 12 ? std::array{float32, float64, int32, int64}[choice % 4] : int64;
  std::vector<Tensor> tensors;
  for (const Operand& operand : problem.operands) tensors.push_back(operand.to_tensor(dtype));
  if (choice >= 254) {
    choice == 254 ? tensors.pop_back() : tensors.push_back(tensors[0]);
    problem.is_valid = false;
  }

  const auto result = unless_refused<Error>([&] { return einsum(equation, tensors); });
  require(result.has_value() == problem.is_valid, "just the valid equations are taken");
  if (!result) return false;
  require(result->shape() == problem.result.shape, "the shape is that of the output's letters");
  require(result->to(int64).to_vector<std::int64_t>() == problem.summed_products(), "plain loops give the same sums");
  return true;
}

}  // namespace

Target einsum_target() {
  return {
      "einsum",
      check_einsum,
      {"", "ij->ji", "ii", "ij,jk", " i , j -> j i ", "i,i", "bi,ib->b\n\1\20\1\5", "iij,jk->ki\n\2", "aB,,Bc\n\3",
       "...ij,...jk\n\4\2\1\2\3\1\21", "i...i->...\n\1\3", "ij,jk\n\1\20\1\2\40\1\1", "ij,jk\n\1\20\1\7",
       "bi,bj,ijk->bk", "ab,cd,bc,da", "ia,ib,ic->abc", "bqhd,bkhd->bhqk"},
      {"->", "...", ",", "\n", "ij,", "\2\2\2\2\2\2\2\2", "abcdefghijklmnopqrstuvwxyz", "ABCDEFGHIJKLMNOPQRSTUVWXYZ"}};
}

}  // namespace plait::fuzz
