// Printing. The elements are cut from the text of a `Tensor`, so that the two formats stay alike.

#include <ostream>

#include "named/layout.hpp"

namespace plait::detail::named {
namespace {

std::string term_text(std::string_view name, Cut cut) {
  std::string text = cut.multiple > 1 ? fmt::format("pad({},{})", name, cut.multiple) : std::string(name);
  if (cut.divisor > 1) text += fmt::format("/{}", cut.divisor);
  if (cut.modulus > 0) text += fmt::format("%{}", cut.modulus);
  return text;
}

std::string heading(Source x) {
  const std::string dtype = to_string(x.data.values.dtype());
  std::string text = "Named<" + (x.data.mask.defined() ? "optional<" + dtype + ">" : dtype);
  for (const TermInfo& term : x.layout.terms) text += ", " + term_text(x.layout.axes[term.axis]->name, term.cut);
  return text + (x.layout.axes.empty() ? ">" : "> " + describe(x.layout.axes, x.data.extents));
}

/// The bracketed part of `to_string(x)`, moved to the left margin.
std::string elements_text(const Tensor& x) {
  const std::string whole = to_string(x);
  const std::size_t margin = whole.find('(') + 1;
  const std::size_t end = whole.rfind(", shape=");
  std::string text;
  for (std::size_t i = margin; i < end; ++i) {
    text += whole[i];
    if (whole[i] == '\n' && whole[i + 1] == ' ') i += margin;
  }
  return text;
}

/// The first element, or the `...` for several, from `position` on; `position` moves past it.
std::string_view next_word(std::string_view text, std::size_t& position) {
  constexpr std::string_view kPunctuation = "[], \n";
  const std::size_t start = std::min(text.find_first_not_of(kPunctuation, position), text.size());
  position = std::min(text.find_first_of(kPunctuation, start), text.size());
  return text.substr(start, position - start);
}

std::string masked_text(const Data& x) {
  // The stand-in is at least as wide as the dashes, and has no say in the format of the other numbers.
  const bool is_integer = x.values.dtype() != bool_ && !x.values.is_floating_point();
  std::string text = elements_text(where(x.mask, x.values, is_integer ? Scalar(10) : Scalar(false)));
  const std::string flags = elements_text(batched_like(x.mask, x.values));
  for (std::size_t position = 0, flag = 0; position < text.size();) {
    const std::size_t width = next_word(text, position).size();
    if (next_word(flags, flag) == "false") text.replace(position - width, width, fmt::format("{:>{}}", "--", width));
  }
  return text;
}

}  // namespace

void print(std::ostream& out, Source x) {
  const Data elements = host_elements(x);
  out << heading(x) << '\n' << (elements.mask.defined() ? masked_text(elements) : elements_text(elements.values));
}

}  // namespace plait::detail::named
