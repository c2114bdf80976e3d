#include <algorithm>
#include <cmath>
#include <mutex>
#include <ostream>
#include <utility>

#include <plait/printing.hpp>
#include <plait/quantization.hpp>

#include "core/excerpt.hpp"
#include "primitives/common.hpp"

namespace plait {
namespace {

/// PrintOptions, all set.
struct PrintStyle {
  int64_t precision = 4;
  double threshold = 1000;
  int64_t edge = 3;
  int64_t line_width = 80;
  std::optional<bool> scientific = {};
};

constinit PrintStyle print_style;
constinit SpinLock print_style_mutex;

PrintStyle current_print_style() {
  const std::lock_guard lock(print_style_mutex);
  return print_style;
}

PrintStyle style_of_profile(std::string_view profile) {
  if (profile == "default") return {};
  if (profile == "short") return {.precision = 2, .edge = 2};
  if (profile == "full") return {.threshold = kInfinity};
  fail<ValueError>(R"(set_printoptions: profile must be "default", "short" or "full", not "{}")", excerpt(profile));
}

// No float64 has more digits after the point.
constexpr int64_t kMostDigits = 1074;
constexpr std::string_view kOpening = "tensor(";
// With many dimensions, even the edges are too much to print.
constexpr int64_t kMostEdgeElements = 1'000'000;

/// One format for all the numbers, so that they line up.
std::vector<std::string> format_reals(const std::vector<double>& values, const PrintStyle& style) {
  double least = kInfinity;
  double most = 0;
  bool whole = true;
  for (const double value : values) {
    if (!std::isfinite(value) || value == 0) continue;
    least = std::min(least, std::abs(value));
    most = std::max(most, std::abs(value));
    whole &= value == std::floor(value);
  }
  const bool scientific =
      most > 0 && style.scientific.value_or(most >= 1e8 || (!whole && (least < 1e-4 || most / least > 1e3)));
  std::vector<std::string> texts;
  for (const double value : values) {
    if (!std::isfinite(value)) {
      texts.emplace_back(std::isnan(value) ? "nan" : value > 0 ? "inf" : "-inf");
    } else if (scientific) {
      texts.push_back(fmt::format("{:.{}e}", value, style.precision));
    } else {
      texts.push_back(whole ? fmt::format("{:.0f}.", value) : fmt::format("{:.{}f}", value, style.precision));
    }
  }
  return texts;
}

std::vector<std::string> format_elements(In x, const PrintStyle& style) {
  if (x.is_floating_point()) return format_reals(x.to_vector<double>(), style);
  std::vector<std::string> texts;
  for (const int64_t value : x.to_vector<int64_t>()) {
    if (x.dtype() == bool_) {
      texts.emplace_back(value != 0 ? "true" : "false");
    } else {
      texts.push_back(x.dtype() == uint64 ? std::to_string(static_cast<std::uint64_t>(value)) : std::to_string(value));
    }
  }
  return texts;
}

class Printer {
 public:
  explicit Printer(const Array& x) : shape_(x.shape()) {
    Layout edges({}, {}, x.layout.offset);
    const auto add_dim = [&](int64_t size, int64_t stride) {
      edges.shape.push_back(size);
      edges.strides.push_back(stride);
    };
    const int64_t edge = style_.edge;
    const bool is_summary = static_cast<double>(x.numel()) > style_.threshold;
    for (std::size_t d = 0; d < x.rank(); ++d) {
      const int64_t stride = x.layout.strides[d];
      if (is_summary && shape_[d] - edge > edge) {
        elided_ |= dim_bit(d);
        add_dim(2, stride * (std::exchange(shape_[d], 2 * edge) - edge));
        add_dim(edge, stride);
      } else if (shape_[d] > 1) {
        add_dim(shape_[d], stride);
      }
    }
    if (!is_summary || edges.numel() <= kMostEdgeElements)
      texts_ = format_elements(wrap(x.with_layout(std::move(edges))), style_);
    for (const std::string& text : texts_) width_ = std::max(width_, text.size());
  }

  void print(std::string& out, std::size_t dim) {
    if (texts_.empty()) {
      out += "[...]";
      return;
    }
    if (dim == shape_.size()) {
      out += fmt::format("{:>{}}", texts_[next_++], width_);
      return;
    }
    out += '[';
    for (int64_t i = 0; i < shape_[dim]; ++i) {
      if (i == style_.edge && contains(elided_, dim)) {
        separate(out, dim);
        out += "...";
      }
      if (i > 0) separate(out, dim);
      print(out, dim + 1);
    }
    out += ']';
  }

 private:
  void separate(std::string& out, std::size_t dim) const {
    out += ',';
    const std::size_t column = out.size() - (out.rfind('\n') + 1);
    std::size_t breaks = shape_.size() - dim - 1;
    if (breaks == 0 && std::cmp_greater(column + width_ + 2, style_.line_width)) breaks = 1;
    out.append(breaks, '\n').append(breaks == 0 ? 1 : kOpening.size() + dim + 1, ' ');
  }

  PrintStyle style_ = current_print_style();
  Shape shape_;
  DimSet elided_ = 0;
  std::vector<std::string> texts_;
  std::size_t width_ = 0;
  std::size_t next_ = 0;
};

std::string describe(In x) {
  const std::string format = is_quantized(x) ? ", format=" + to_string(QuantizedTensor(x).format()) : "";
  return fmt::format("shape={}, dtype={}, device={}{}", to_string(x.shape()), to_string(x.dtype()),
                     to_string(x.device()), format);
}

}  // namespace

void set_printoptions(const PrintOptions& options) {
  PrintStyle style = options.profile ? style_of_profile(*options.profile) : current_print_style();
  style = {options.precision.value_or(style.precision), options.threshold.value_or(style.threshold),
           options.edgeitems.value_or(style.edge), options.linewidth.value_or(style.line_width), options.sci_mode};
  if (style.precision < 0 || style.precision > kMostDigits)
    fail<ValueError>("set_printoptions: precision must be from 0 to {}, not {}", kMostDigits, style.precision);
  if (std::isnan(style.threshold)) fail<ValueError>("set_printoptions: threshold must not be NaN; inf shows all");
  if (style.edge < 0 || style.line_width < 0)
    fail<ValueError>("set_printoptions: edgeitems and linewidth must not be negative, but are {} and {}", style.edge,
                     style.line_width);
  const std::lock_guard lock(print_style_mutex);
  print_style = style;
}

std::string to_string(In x) {
  std::string out(kOpening);
  if (!x.defined()) return out + "undefined)";
  if (is_quantized(x)) return "QuantizedTensor(" + describe(x) + ")";
  const Array all = example_of(x).whole();
  if (all.numel() == 0) {
    out += "[]";
  } else if (x.is_meta()) {
    out += "...";
  } else {
    Printer(all).print(out, 0);
  }
  out += ", " + describe(x);
  if (is_batched(x))
    out += fmt::format(", examples={}", to_string(Shape(all.shape().begin(), all.shape().end() - x.ndim())));
  if (x.requires_grad()) out += x.is_leaf() ? ", requires_grad=true" : ", grad_fn=" + x.grad_fn().name();
  return out + ')';
}

std::ostream& operator<<(std::ostream& out, In x) { return out << to_string(x); }

std::string Tensor::summary() const {
  return defined() ? fmt::format("Tensor({}, numel={})", describe(*this), numel()) : "Tensor(undefined)";
}

}  // namespace plait
