#include "support/cases.hpp"

#include <algorithm>

#include <plait/plait.hpp>

namespace plait::test {
namespace {

constexpr int64_t kSmall = 512;
constexpr int64_t kMedium = 20'000;

bool takes(Takes set, DType dtype) {
  switch (set) {
    case Takes::numbers: return dtype != bool_;
    case Takes::floats: return is_floating_point(dtype);
    case Takes::integers: return dtype != bool_ && !is_floating_point(dtype);
    case Takes::integers_and_bool: return !is_floating_point(dtype);
    default: return true;
  }
}

int kind(DType dtype) { return is_floating_point(dtype) ? 2 : dtype == bool_ ? 0 : 1; }

std::vector<Values> draw_inputs(const Case& c, DType dtype, uint64_t seed) {
  Rng rng(seed);
  std::vector<Values> inputs;
  for (const Argument& a : c.arguments) inputs.push_back(draw(rng, a.dtype.value_or(dtype), a.shape, a.domain));
  return inputs;
}

// Past the dense case each argument takes the next layout, so that operands disagree in their strides.
Layout layout_of(std::size_t argument, Layout first) {
  return first == Layout::dense ? first : kLayouts[(static_cast<std::size_t>(first) + argument) % std::size(kLayouts)];
}

Tensors lay_out_all(std::vector<Values>& inputs, Layout first) {
  Tensors x;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (layout_of(i, first) == Layout::broadcast) repeat_first_row(inputs[i]);
    x.push_back(lay_out(inputs[i], layout_of(i, first)));
  }
  return x;
}

std::string unless_type_error(const Operation& f, const Tensors& x, const std::string& name) {
  try {
    f(x);
  } catch (const TypeError& error) {
    const bool is_named = std::string(error.what()).starts_with(name.substr(0, name.find(' ')));
    return is_named ? "" : std::string("the message does not open with the operation: ") + error.what();
  }
  return "no TypeError";
}

std::string in_place_difference(const Case& c, const Tensors& x, const Values& before, Values want) {
  if (kind(want.dtype) > kind(before.dtype)) return unless_type_error(c.in_place, x, c.name) + difference(x[0], before);
  Values memory = to_values(whole_storage(x[0]));
  if (!c.in_place(x).is_same(x[0])) return "it did not return its target";

  // The whole storage is compared, so that a write into the gaps of a view shows.
  memory.error.resize(memory.data.size());
  want.error.resize(want.data.size());
  const Shape& strides = x[0].strides();
  const int64_t offset = x[0].offset();
  std::size_t next = 0;
  for_each_place(want.shape, [&](const Shape& place) {
    int64_t position = offset;
    for (std::size_t d = 0; d < place.size(); ++d) position += place[d] * strides[d];
    memory.data[position] = want.data[next];
    memory.error[position] = want.error[next++];
  });
  return difference(whole_storage(x[0]), memory);
}

bool is_column_major(const Tensor& x) {
  Dims backwards;
  for (int64_t d = x.ndim(); d-- > 0;) backwards.push_back(d);
  return x.permute(backwards).is_contiguous();
}

std::string value_difference(const Case& c, DType dtype, Layout layout, uint64_t seed) {
  std::vector<Values> inputs = draw_inputs(c, dtype, seed);
  const Tensors x = lay_out_all(inputs, layout);
  if (!takes(c.takes, dtype)) return unless_type_error(c.run, x, c.name);

  const Values want = c.reference(inputs);
  const Tensor got = c.run(x);
  if (std::string fault = difference(got, want); !fault.empty()) return fault;
  if (got.device() != test_device()) return "the result is on " + to_string(got.device());
  if (c.is_view == true && got.storage() != x[0].storage()) return "the result is not a view";
  bool has_transposed = false;
  for (std::size_t i = 0; i < x.size(); ++i) has_transposed |= layout_of(i, layout) == Layout::transposed;
  if (c.is_view == false && !got.is_contiguous() && !(has_transposed && is_column_major(got)))
    return "the result is dense neither in row-major order nor in that of its operands";
  for (std::size_t i = 0; i < x.size(); ++i) {
    if (c.is_view == false && got.storage() == x[i].storage()) return "the result shares an input's storage";
    if (x[i].numel() <= kSmall && !difference(x[i], inputs[i]).empty()) return "an input was changed";
  }
  if (!c.in_place || layout == Layout::broadcast || want.shape != inputs[0].shape) return {};
  const std::string fault = in_place_difference(c, x, inputs[0], want);
  return fault.empty() ? fault : "in place, " + fault;
}

// Writes to a reversed view of a copy, so that the gradient has to find its way through the base.
Tensor write_through_view(const Case& c, Tensors x) {
  const bool has_rows = x[0].ndim() > 0;
  Tensor base = has_rows ? x[0].flip(0) : x[0].clone();
  x[0] = has_rows ? base(slice({}, {}, -1)) : base.view(Shape{});
  c.in_place(x);
  return base;
}

// A copy made with recording off takes a recorded write, which a view of some inner tensor would refuse.
std::string later_write_difference(const Case& c, std::vector<Values> inputs) {
  Tensor result;
  {
    const NoGrad guard;
    result = c.run(lay_out_all(inputs, Layout::dense));
  }
  const Tensor term = zeros(Shape{}, {.dtype = float64, .requires_grad = true});
  result.add_(term).backward();
  return difference(term.grad(), {float64, {}, {static_cast<Real>(result.numel())}});
}

class Checker {
 public:
  Checker(const Case& c, Here here) : case_(c), here_(here), label_(c.name) {
    for (const Argument& argument : c.arguments) label_ += " " + to_string(argument.shape);
  }

  [[nodiscard]] uint64_t seed() const { return seed_of(label_); }

  void values(DType dtype, Layout layout) {
    attempt(to_string(dtype) + " " + name(layout),
            [&](uint64_t seed) { return value_difference(case_, dtype, layout, seed); });
  }

  void gradients(bool is_small) {
    if (!case_.smooth || !takes(case_.takes, float64)) return;
    const std::vector<Values> inputs = draw_inputs(case_, float64, seed());
    if (std::none_of(inputs.begin(), inputs.end(), [](const Values& x) { return x.dtype == float64; })) return;
    const Values result = case_.reference(inputs);
    if (result.dtype != float64) return;

    const Layout layout = kLayouts[seed() % 4];
    attempt("gradient", [&](uint64_t) { return gradient_difference(case_.run, inputs, is_small ? 2 : 1, layout); });
    if (!is_small) return;
    for (const DType dtype : {float16, float32})
      attempt("gradient in " + to_string(dtype),
              [&](uint64_t) { return narrow_gradient_difference(case_.run, inputs, dtype); });
    if (case_.is_view == false) attempt("write", [&](uint64_t) { return later_write_difference(case_, inputs); });
    if (!case_.in_place || result.shape != inputs[0].shape) return;
    const Operation write = [&](In x) { return write_through_view(case_, x); };
    attempt("gradient in place", [&](uint64_t) { return gradient_difference(write, inputs); });
  }

 private:
  void attempt(const std::string& variant, const std::function<std::string(uint64_t)>& find_fault) {
    const std::string label = label_ + " " + variant;
    // One fault tends to show in every variant, and the first says enough.
    if (has_failed_ || !is_sampled(label)) return;
    std::string fault;
    try {
      fault = find_fault(seed_of(label));
    } catch (const std::exception& error) {
      fault = std::string("threw ") + error.what();
    }
    has_failed_ = !fault.empty();
    if (has_failed_) fail_test(label + ": " + fault, here_);
  }

  const Case& case_;
  Here here_;
  std::string label_;
  bool has_failed_ = false;
};

}  // namespace

void check(const Case& c, Here here) {
  int64_t size = 0;
  for (const Argument& argument : c.arguments) size = std::max(size, count(argument.shape));
  Checker checker(c, here);
  if (size <= kSmall) {
    for (const DType dtype : kDTypes)
      for (const Layout layout : kLayouts) checker.values(dtype, layout);
  } else {
    std::vector<DType> taken;
    for (const DType dtype : kDTypes)
      if (takes(c.takes, dtype)) taken.push_back(dtype);
    Rng rng(checker.seed());
    const auto any_layout = [&] { return kLayouts[rng() % std::size(kLayouts)]; };
    checker.values(takes(c.takes, float32) ? float32 : int32, any_layout());
    for (int more = size <= kMedium ? 2 : 0; more > 0; --more) {
      const DType dtype = taken[rng() % taken.size()];
      checker.values(dtype, any_layout());
    }
  }
  if (size <= kMedium) checker.gradients(size <= kSmall);
}

}  // namespace plait::test
