#include <algorithm>

#include <plait/operators.hpp>
#include <plait/ops/elementwise.hpp>

#include "core/dtypes.hpp"
#include "core/fail.hpp"
#include "diagnostics/mismatch.hpp"

namespace plait::testing {
namespace {

std::string attribute_mismatch(const Tensor& actual, const Tensor& expected, const AssertCloseOptions& options) {
  const auto differ = [](const char* what, const std::string& own, const std::string& wanted) {
    return fmt::format("The {} do not match: {} where {} was expected.", what, own, wanted);
  };
  if (actual.shape() != expected.shape())
    return differ("shapes", to_string(actual.shape()), to_string(expected.shape()));
  if (options.check_stride && actual.strides() != expected.strides())
    return differ("strides", to_string(actual.strides()), to_string(expected.strides()));
  if (options.check_device && actual.device() != expected.device())
    return differ("devices", to_string(actual.device()), to_string(expected.device()));
  if (options.check_dtype && actual.dtype() != expected.dtype())
    return differ("dtypes", to_string(actual.dtype()), to_string(expected.dtype()));
  return {};
}

DType dtype_to_compare_in(DType a, DType b) {
  const auto ordinary = [](DType dtype) { return dtype == uint64 ? int64 : is_float8(dtype) ? float32 : dtype; };
  return a == b && !is_float8(a) ? a : promote_types(ordinary(a), ordinary(b));
}

/// The elements of two tensors, in one dimension on the CPU, and which of them are close.
struct Comparison {
  Shape shape;
  Tensor actual;
  Tensor expected;
  Tensor close;

  Tensor distances() const {
    if (actual.is_floating_point()) return abs(actual.to(float64) - expected.to(float64));
    // Large integers that differ may round to the same floating number.
    return (maximum(actual, expected).to(uint64) - minimum(actual, expected).to(uint64)).to(float64);
  }

  std::string worst(const char* kind, const Tensor& differences, double allowed) const {
    const auto place = where(close, -1.0, differences).argmax().item<std::int64_t>();
    Shape index = shape;
    for (std::int64_t rest = place, d = std::ssize(shape); d-- > 0; rest /= shape[d]) index[d] = rest % shape[d];
    return fmt::format("\nGreatest {} difference: {:g}{}, {} where {} was expected ({:g} is allowed)", kind,
                       differences.get<double>({place}), shape.empty() ? "" : " at " + to_string(index),
                       element(actual, place), element(expected, place), allowed);
  }

  static std::string element(const Tensor& x, std::int64_t place) {
    if (x.dtype() == float64) return fmt::format("{}", x.get<double>({place}));
    if (x.is_floating_point()) return fmt::format("{}", x.get<float>({place}));
    if (x.dtype() == bool_) return x.get<bool>({place}) ? "true" : "false";
    if (x.dtype() == uint64) return std::to_string(x.get<std::uint64_t>({place}));
    return std::to_string(x.get<std::int64_t>({place}));
  }

  std::string report(Tolerances tolerances) const {
    const std::int64_t count = close.numel();
    const std::int64_t wrong = count - close.sum().item<std::int64_t>();
    const Tensor gaps = distances();
    return fmt::format("The tensors are not {}: {} of {} elements differ ({:.1f}%).",
                       tolerances.rtol == 0 && tolerances.atol == 0 ? "equal" : "close", wrong, count,
                       100.0 * static_cast<double>(wrong) / static_cast<double>(count)) +
           worst("absolute", gaps, tolerances.atol) +
           worst("relative", gaps / abs(expected.to(float64)), tolerances.rtol);
  }
};

void complain(const std::string& text, const AssertCloseOptions& options, const std::string& item = {}) {
  if (text.empty()) return;
  throw AssertionError(options.msg.value_or(item.empty() ? text : fmt::format("{}\nThis is item [{}].", text, item)));
}

std::string names_not_in(const TensorDict& tensors, const TensorDict& others) {
  std::string names;
  for (const auto& entry : tensors)
    if (!others.contains(entry.first)) names += fmt::format("{}'{}'", names.empty() ? "" : ", ", entry.first);
  return names;
}

}  // namespace

Tolerances default_tolerances(DType dtype) noexcept {
  switch (dtype) {
    case float16: return {1e-3, 1e-5};
    case bfloat16: return {1.6e-2, 1e-5};
    case float32: return {1.3e-6, 1e-5};
    case float64: return {1e-7, 1e-7};
    default: return {};
  }
}

Tolerances tolerances_for(DType actual, DType expected, const AssertCloseOptions& options) {
  if (options.rtol.has_value() != options.atol.has_value())
    fail<ValueError>("assert_close: give both rtol and atol, or neither");
  const Tolerances own = default_tolerances(actual), wanted = default_tolerances(expected);
  const Tolerances chosen{options.rtol.value_or(std::max(own.rtol, wanted.rtol)),
                          options.atol.value_or(std::max(own.atol, wanted.atol))};
  if (!(chosen.rtol >= 0 && chosen.atol >= 0))
    fail<ValueError>("assert_close: rtol and atol must not be negative, but are {} and {}", chosen.rtol, chosen.atol);
  return chosen;
}

std::string mismatch(const Tensor& actual, const Tensor& expected, const AssertCloseOptions& options) {
  if (!actual.defined() || !expected.defined()) {
    if (actual.defined() == expected.defined()) return {};
    return fmt::format("Only the {} tensor is defined.", actual.defined() ? "actual" : "expected");
  }
  const Tolerances tolerances = tolerances_for(actual.dtype(), expected.dtype(), options);
  if (std::string text = attribute_mismatch(actual, expected, options); !text.empty()) return text;
  if (actual.is_meta() || expected.is_meta()) return {};
  const DType dtype = dtype_to_compare_in(actual.dtype(), expected.dtype());
  const auto elements = [dtype](const Tensor& x) { return x.detach().cpu().to(dtype).reshape({x.numel()}); };
  const Tensor own = elements(actual), wanted = elements(expected);
  const Comparison comparison{actual.shape(), own, wanted,
                              isclose(own, wanted, {tolerances.rtol, tolerances.atol, options.equal_nan})};
  return comparison.close.all().item<bool>() ? "" : comparison.report(tolerances);
}

void assert_close(const Tensor& actual, const Tensor& expected, const AssertCloseOptions& options) {
  complain(mismatch(actual, expected, options), options);
}

void assert_close(const std::vector<Tensor>& actual, const std::vector<Tensor>& expected,
                  const AssertCloseOptions& options) {
  if (actual.size() != expected.size())
    complain(fmt::format("The lengths do not match: {} where {} was expected.", actual.size(), expected.size()),
             options);
  for (std::size_t i = 0; i < actual.size(); ++i)
    complain(mismatch(actual[i], expected[i], options), options, std::to_string(i));
}

void assert_close(const TensorDict& actual, const TensorDict& expected, const AssertCloseOptions& options) {
  const std::string missing = names_not_in(expected, actual), extra = names_not_in(actual, expected);
  if (!missing.empty() || !extra.empty())
    complain(fmt::format("The keys do not match: [{}] are missing, and [{}] were not expected.", missing, extra),
             options);
  for (const auto& [name, wanted] : expected)
    complain(mismatch(actual[name], wanted, options), options, "'" + name + "'");
}

}  // namespace plait::testing
