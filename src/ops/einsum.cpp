// Reads an einsum equation into labelled tensors.

#include <set>

#include "core/excerpt.hpp"
#include "ops/contraction.hpp"

namespace plait {
namespace {

// A letter's label is its place here. The dimensions under "..." follow, counted from the last, as they broadcast.
constexpr std::string_view kLetters = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";
constexpr int kFirstUnlettered = kLetters.size();

/// What an equation says of one operand, or of the output.
struct Subscripts {
  Labels letters;
  /// How many letters come before "...", if it is there.
  std::optional<std::size_t> ellipsis;

  Labels with_unlettered(int64_t count) const {
    Labels labels = letters;
    for (int i = 0; ellipsis && i < count; ++i) labels.insert(labels.begin() + *ellipsis, kFirstUnlettered + i);
    return labels;
  }
};

/// How many of `terms` there are up to the last one that shares a summed label with an earlier one.
std::size_t multiplied_count(const std::vector<Labelled>& terms, const Labels& output) {
  std::set<int> summed;
  std::size_t count = 0;
  for (std::size_t i = 0; i < terms.size(); ++i)
    for (int64_t d = 0; const int label : terms[i].labels)
      if (terms[i].tensor.size(d++) != 1 && std::ranges::count(output, label) == 0 && !summed.insert(label).second)
        count = i + 1;
  return count;
}

/// On a GPU every term is lowered. On the CPU only the matrix products are, as if the terms were taken from left to
/// right, so a term after the last of those may widen the result again.
void autocast_terms(std::vector<Labelled>& terms, const Labels& output) {
  const std::size_t count = multiplied_count(terms, output);
  for (std::size_t i = 0; i < terms.size(); ++i)
    terms[i].tensor = Autocaster(i < count ? kLower : kLowerOnGpu)(terms[i].tensor);
  for (std::size_t i = count; count > 0 && i < terms.size(); ++i)
    if (const DType dtype = promote_types(terms[0].tensor.dtype(), terms[i].tensor.dtype()); is_floating_point(dtype))
      for (Labelled& term : terms) term.tensor = term.tensor.to(promote_types(dtype, term.tensor.dtype()));
}

class Equation {
 public:
  explicit Equation(std::string_view text) : text_(text) { sizes_.resize(kFirstUnlettered, 1); }

  Tensor evaluate(const std::vector<Tensor>& operands) {
    const std::size_t arrow = std::min(text_.find("->"), text_.size());
    const auto count = std::ranges::count(text_.substr(0, arrow), ',') + 1;
    if (count != std::ssize(operands))
      fail<ValueError>(R"(einsum: "{}" has subscripts for {} operand{}, not {})", excerpt(text_), count,
                       count == 1 ? "" : "s", operands.size());
    std::vector<Labelled> terms;
    for (std::size_t start = 0; const Tensor& operand : operands) {
      const std::size_t end = std::min(text_.find(',', start), arrow);
      terms.push_back(with_diagonals(label(operand, parse(start, end), terms.size()), terms.size()));
      add_sizes(terms.back(), terms.size() - 1);
      start = end + 1;
    }
    const Subscripts output = arrow == text_.size() ? implied_output() : stated_output(arrow + 2);
    const Labels labels = output.with_unlettered(std::ssize(sizes_) - kFirstUnlettered);
    if (is_autocasting()) autocast_terms(terms, labels);
    return contract_labels("einsum", std::move(terms), labels, sizes_);
  }

 private:
  Subscripts parse(std::size_t start, std::size_t end) const {
    Subscripts subscripts;
    for (std::size_t i = start; i < end; ++i) {
      if (const std::size_t letter = kLetters.find(text_[i]); letter != std::string_view::npos) {
        subscripts.letters.push_back(static_cast<int>(letter));
      } else if (text_.substr(i).starts_with("...")) {
        if (subscripts.ellipsis) fail<ValueError>(R"(einsum: "{}" has a second "..." at place {})", excerpt(text_), i);
        subscripts.ellipsis = subscripts.letters.size();
        i += 2;
      } else if (text_[i] != ' ') {
        fail<ValueError>(R"(einsum: "{}" needs a letter from a to z or A to Z, or "...", at place {})", excerpt(text_),
                         i);
      }
    }
    return subscripts;
  }

  Labelled label(In operand, const Subscripts& subscripts, std::size_t number) {
    const int64_t unlettered = operand.ndim() - std::ssize(subscripts.letters);
    if (unlettered < 0 || (unlettered > 0 && !subscripts.ellipsis))
      fail<DimensionError>(R"(einsum: "{}" names {} dimensions of operand {}, which has shape {})", excerpt(text_),
                           subscripts.letters.size(), number, operand.shape());
    for (const int letter : subscripts.letters) ++uses_[letter];
    sizes_.resize(std::max<std::size_t>(sizes_.size(), kFirstUnlettered + unlettered), 1);
    return {operand, subscripts.with_unlettered(unlettered)};
  }

  Labelled with_diagonals(Labelled term, std::size_t number) const {
    Labels& labels = term.labels;
    for (int64_t d = 0; d < std::ssize(labels);) {
      const int letter = labels[d];
      const int64_t twin = std::find(labels.begin() + d + 1, labels.end(), letter) - labels.begin();
      if (twin == std::ssize(labels)) {
        ++d;
        continue;
      }
      if (term.tensor.size(d) != term.tensor.size(twin))
        fail<ShapeError>(R"(einsum: "{}" repeats {} in operand {}, but the sizes there are {} and {})", excerpt(text_),
                         kLetters[letter], number, term.tensor.size(d), term.tensor.size(twin));
      term.tensor = term.tensor.diagonal(0, d, twin).movedim(-1, d);
      labels.erase(labels.begin() + twin);
    }
    return term;
  }

  void add_sizes(const Labelled& term, std::size_t number) {
    for (std::size_t d = 0; d < term.labels.size(); ++d) {
      const int label = term.labels[d];
      const int64_t size = term.tensor.size(d);
      if (sizes_[label] == 1) sizes_[label] = size;
      if (size != 1 && size != sizes_[label])
        fail<ShapeError>(R"(einsum: in "{}", {} has size {} in operand {}, but {} before it)", excerpt(text_),
                         label < kFirstUnlettered ? kLetters.substr(label, 1) : R"(a dimension under "...")", size,
                         number, sizes_[label]);
    }
  }

  Subscripts implied_output() const {
    Subscripts output{{}, 0};
    for (int letter = 0; letter < kFirstUnlettered; ++letter)
      if (uses_[letter] == 1) output.letters.push_back(letter);
    return output;
  }

  Subscripts stated_output(std::size_t start) const {
    Subscripts output = parse(start, text_.size());
    for (const int letter : output.letters) {
      if (uses_[letter] == 0)
        fail<ValueError>(R"(einsum: the output of "{}" has {}, which no operand has)", excerpt(text_),
                         kLetters[letter]);
      if (std::ranges::count(output.letters, letter) > 1)
        fail<ValueError>(R"(einsum: the output of "{}" repeats {})", excerpt(text_), kLetters[letter]);
    }
    return output;
  }

  std::string_view text_;
  /// Indexed by label.
  Shape sizes_;
  std::array<int, kFirstUnlettered> uses_{};
};

}  // namespace

Tensor einsum(std::string_view equation, const std::vector<Tensor>& operands) {
  return Equation(equation).evaluate(operands);
}

}  // namespace plait
