#include <algorithm>
#include <cmath>
#include <ostream>

#include "primitives/common.hpp"

namespace plait {
namespace {

// As in NumPy and PyTorch.
constexpr int64_t kMostShown = 1000;
constexpr int64_t kEdge = 3;
constexpr std::size_t kLineWidth = 80;
constexpr std::string_view kOpening = "tensor(";
// With many dimensions, even the edges are too much to print.
constexpr int64_t kMostEdgeElements = 1'000'000;

/// One format for all the numbers, so that they line up.
std::vector<std::string> format_reals(const std::vector<double>& values) {
  double least = kInfinity;
  double most = 0;
  bool whole = true;
  for (const double value : values) {
    if (!std::isfinite(value) || value == 0) continue;
    least = std::min(least, std::abs(value));
    most = std::max(most, std::abs(value));
    whole &= value == std::floor(value);
  }
  const bool scientific = most >= 1e8 || (!whole && (least < 1e-4 || most / least > 1e3));
  std::vector<std::string> texts;
  for (const double value : values) {
    if (!std::isfinite(value)) {
      texts.emplace_back(std::isnan(value) ? "nan" : value > 0 ? "inf" : "-inf");
    } else if (scientific) {
      texts.push_back(fmt::format("{:.4e}", value));
    } else {
      texts.push_back(whole ? fmt::format("{:.0f}.", value) : fmt::format("{:.4f}", value));
    }
  }
  return texts;
}

std::vector<std::string> format_elements(In x) {
  if (x.is_floating_point()) return format_reals(x.to_vector<double>());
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
    for (std::size_t d = 0; d < x.rank(); ++d) {
      const int64_t stride = x.layout.strides[d];
      if (x.numel() > kMostShown && shape_[d] > 2 * kEdge) {
        elided_ |= dim_bit(d);
        add_dim(2, stride * (std::exchange(shape_[d], 2 * kEdge) - kEdge));
        add_dim(kEdge, stride);
      } else if (shape_[d] > 1) {
        add_dim(shape_[d], stride);
      }
    }
    if (edges.numel() <= kMostEdgeElements) texts_ = format_elements(wrap(x.with_layout(std::move(edges))));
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
      if (i == kEdge && contains(elided_, dim)) {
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
    if (breaks == 0 && column + width_ + 2 > kLineWidth) breaks = 1;
    out.append(breaks, '\n').append(breaks == 0 ? 1 : kOpening.size() + dim + 1, ' ');
  }

  Shape shape_;
  DimSet elided_ = 0;
  std::vector<std::string> texts_;
  std::size_t width_ = 0;
  std::size_t next_ = 0;
};

std::string describe(In x) {
  return fmt::format("shape={}, dtype={}, device={}", to_string(x.shape()), to_string(x.dtype()),
                     to_string(x.device()));
}

}  // namespace

std::string to_string(In x) {
  std::string out(kOpening);
  if (!x.defined()) return out + "undefined)";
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
