#include "backends/gpu/device_test.hpp"

#include <dlfcn.h>

#include <algorithm>
#include <map>
#include <numeric>

#include <plait/errors.hpp>

#include "backends/plugin.hpp"

namespace plait::gpu::test {
namespace {

std::size_t bytes_of(const Elements& elements) { return elements.size() * element_size(elements.dtype()); }

bool is_close(double actual, double expected, DType dtype, Tolerance tolerance) {
  if (std::isnan(actual) || std::isnan(expected)) return std::isnan(actual) && std::isnan(expected);
  if (tolerance.ulps == 0 && tolerance.absolute == 0)
    return actual == expected && std::signbit(actual) == std::signbit(expected);
  if (std::isinf(actual) || std::isinf(expected)) return actual == expected;
  const FloatInfo limits = finfo(dtype);
  const double ulp = std::ldexp(limits.eps, std::ilogb(std::max(std::abs(expected), limits.tiny)));
  return std::abs(actual - expected) <= tolerance.ulps * ulp + tolerance.absolute;
}

}  // namespace

void DeviceTest::SetUp() {
  void* library = dlopen(("libplait_" + GetParam() + ".so").c_str(), RTLD_NOW | RTLD_LOCAL);
  ASSERT_NE(library, nullptr) << dlerror();
  const auto* plugin = static_cast<const Plugin*>(dlsym(library, "plait_plugin"));
  ASSERT_NE(plugin, nullptr);
  ASSERT_EQ(plugin->version, kPluginVersion);
  try {
    const FoundDevice first = plugin->find_devices({}).at(0);
    if (!first.why_unusable.empty()) GTEST_SKIP() << first.why_unusable;
    is_gpu_ = first.is_gpu;
  } catch (const DeviceError& error) {
    GTEST_SKIP() << error.what();
  }
  static auto& opened = *new std::map<std::string, Backend*>;
  if (!opened.contains(GetParam())) opened[GetParam()] = plugin->open(0);
  device_ = opened[GetParam()];
}

Elements DeviceTest::whole(DType dtype, int64_t count, int64_t least, int64_t most) {
  Elements elements(dtype, count);
  for (int64_t i = 0; i < count; ++i) elements.set(i, pick(least, most));
  return elements;
}

Elements DeviceTest::awkward(DType dtype) {
  std::vector<Scalar> values = {0};
  if (is_floating_point(dtype)) {
    const FloatInfo limits = finfo(dtype);
    values.insert(values.end(), {-0.0, std::nan("")});
    for (const double x : {limits.tiny * limits.eps,
                           limits.tiny,
                           1e-5,
                           0.3,
                           0.5,
                           1 - limits.eps,
                           1.0,
                           1.5,
                           2.0,
                           2.5,
                           3.0,
                           9.75,
                           88.5,
                           100.0,
                           127.9,
                           300.0,
                           65519.0,
                           65520.0,
                           1e6,
                           0x1p31,
                           0x1p32,
                           0x1p63,
                           0x1p64,
                           1e30,
                           limits.max,
                           HUGE_VAL})
      values.insert(values.end(), {x, -x});
  } else {
    for (const int64_t x : {1, 2, 3, 7, 31, 32, 33, 63, 64, 65, 127, 128, 255, 32768, 65535, 16777217})
      values.insert(values.end(), {x, -x});
    for (const int bit : {31, 32, 63})
      values.insert(values.end(), {std::uint64_t{1} << bit, (std::uint64_t{1} << bit) - 1});
  }
  for (int i = 0; i < 8; ++i) values.push_back(load_scalar(random(dtype, 1).at(), dtype));
  Elements elements(dtype, static_cast<int64_t>(values.size()));
  for (std::size_t i = 0; i < values.size(); ++i) elements.set(i, values[i]);
  return elements;
}

Access DeviceTest::keep(Elements elements, const Shape& shape) {
  const std::size_t bytes = bytes_of(elements);
  Twin& kept = twins_.emplace_back(Twin{std::move(elements), device().allocate(bytes)});
  device().upload(kept.device, 0, kept.host.at(), bytes);
  return kept.host.access(0, dense_strides(shape));
}

Access DeviceTest::blank(DType dtype, const Shape& shape) { return keep(Elements(dtype, numel(shape) + 16), shape); }

Access DeviceTest::scrambled(DType dtype, const Shape& shape, bool read, int64_t least, int64_t most) {
  std::vector<std::size_t> order(shape.size());
  std::iota(order.rbegin(), order.rend(), 0);
  if (pick(0, 2) == 0) std::shuffle(order.begin(), order.end(), engine_);
  Shape strides = shape;
  int64_t offset = pick(0, 1) * pick(1, 9);
  const int64_t margin = offset + 16;
  int64_t span = pick(0, 7) == 0 ? 2 : 1;
  for (const std::size_t d : order) {
    strides[d] = read && pick(0, 5) == 0 ? 0 : pick(0, 7) == 0 ? -span : span;
    if (strides[d] < 0) offset += span * (shape[d] - 1);
    if (strides[d] != 0) span = span * shape[d] + (pick(0, 4) == 0 ? 1 : 0);
  }
  return {keep(whole(dtype, span + margin, least, most)).memory, dtype, offset, strides};
}

void DeviceTest::forget() {
  for (const Twin& kept : twins_) device().release(kept.device, bytes_of(kept.host));
  twins_.clear();
}

DeviceTest::Twin& DeviceTest::twin(void* memory) {
  return *std::find_if(twins_.begin(), twins_.end(), [&](Twin& kept) { return kept.host.at() == memory; });
}

void* DeviceTest::for_device(void* memory) { return memory == nullptr ? nullptr : twin(memory).device; }

Program DeviceTest::for_device(Program program) {
  for (Access& input : program.inputs) input.memory = for_device(input.memory);
  for (Output& output : program.outputs) output.target.memory = for_device(output.target.memory);
  for (Reduction& reduction : program.reductions) reduction.memory = for_device(reduction.memory);
  return program;
}

Selection DeviceTest::for_device(Selection selection) {
  selection.table.memory = for_device(selection.table.memory);
  selection.values.memory = for_device(selection.values.memory);
  for (Lookup& lookup : selection.lookups) lookup.indices.memory = for_device(lookup.indices.memory);
  return selection;
}

void DeviceTest::on_both(Program program) {
  Program copy = for_device(program);
  device().run(copy);
  cpu::backend().run(program);
}

void DeviceTest::on_both(Product product) {
  Product copy = product;
  for (void** memory : {&copy.a.memory, &copy.b.memory, &copy.out}) *memory = for_device(*memory);
  device().matmul(copy);
  cpu::backend().matmul(product);
}

void DeviceTest::on_both(Scan scan) {
  cpu::backend().scan(scan);
  for (void** memory : {&scan.in.memory, &scan.out}) *memory = for_device(*memory);
  device().scan(scan);
}

void DeviceTest::on_both(Sort sort) {
  cpu::backend().sort(sort);
  for (void** memory : {&sort.in.memory, &sort.values, &sort.indices}) *memory = for_device(*memory);
  device().sort(sort);
}

void DeviceTest::gather_on_both(Selection selection) {
  Selection copy = for_device(selection);
  device().gather(copy);
  cpu::backend().gather(selection);
}

void DeviceTest::scatter_on_both(Selection selection, Combine combine) {
  Selection copy = for_device(selection);
  device().scatter(copy, combine);
  cpu::backend().scatter(selection, combine);
}

Elements DeviceTest::fetch(void* memory) {
  const Twin& kept = twin(memory);
  Elements elements(kept.host.dtype(), kept.host.size());
  device().download(elements.at(), kept.device, 0, bytes_of(elements));
  return elements;
}

void DeviceTest::expect_same(void* memory, Tolerance tolerance) {
  const Elements& expected = twin(memory).host;
  const Elements actual = fetch(memory);
  if (actual == expected) return;
  const DType dtype = expected.dtype();
  for (int64_t i = 0; i < expected.size(); ++i) {
    if (is_floating_point(dtype)) {
      ASSERT_TRUE(is_close(actual.real(i), expected.real(i), dtype, tolerance))
          << dtype << " element " << i << " is " << actual.real(i) << " and not " << expected.real(i);
    } else {
      ASSERT_EQ(std::memcmp(actual.at(i), expected.at(i), element_size(dtype)), 0)
          << dtype << " element " << i << " is " << actual.real(i) << " and not " << expected.real(i);
    }
  }
}

void DeviceTest::expect_all_same() {
  for (Twin& kept : twins_) expect_same(kept.host.at());
  forget();
}

INSTANTIATE_TEST_SUITE_P(, DeviceTest, testing::Values(PLAIT_PLUGINS), [](const auto& test) { return test.param; });

}  // namespace plait::gpu::test
