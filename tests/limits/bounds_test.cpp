// The limits that only C++ can reach. Those that Python reaches too are tried from there.
#include <dlpack/dlpack.h>
#include <gtest/gtest.h>

#include <plait/dlpack.hpp>
#include <plait/nn.hpp>
#include <plait/plait.hpp>

namespace plait::test {
namespace {

constexpr int kDeepest = 256;

TEST(Bounds, ANumberThatIsNoDTypeIsRefused) {
  float element = 0;
  for (const int number : {static_cast<int>(float8_e5m2fnuz) + 1, 77, 255}) {
    const auto dtype = static_cast<DType>(number);
    EXPECT_EQ(to_string(dtype), "DType(" + std::to_string(number) + ")");
    EXPECT_THROW((void)promote_types(dtype, dtype), TypeError);
    EXPECT_THROW((void)promote_types(float32, dtype), TypeError);
    EXPECT_THROW((void)finfo(dtype), TypeError);
    EXPECT_THROW((void)iinfo(dtype), TypeError);
    EXPECT_THROW(set_default_dtype(dtype), TypeError);
    EXPECT_THROW((void)tensor({1, 2}, {dtype}), TypeError);
    EXPECT_THROW((void)from_blob(&element, {}, dtype), TypeError);
    EXPECT_THROW(nn::Linear(1, 1).to(dtype), TypeError);
    for (const std::int64_t size : {0, 3, 100'000}) {
      const Tensor x = ones({size});
      const std::function<Tensor()> calls[] = {
          [&] { return empty({size}, {dtype}); },
          [&] { return zeros({size}, {dtype}); },
          [&] { return arange(size, {dtype}); },
          [&] { return linspace(0, 1, size, {dtype}); },
          [&] { return eye(size, 1, {dtype}); },
          [&] { return rand({size}, {dtype}); },
          [&] { return randint(2, {size}, {dtype}); },
          [&] { return randperm(size, {dtype}); },
          [&] { return x.to(dtype); },
          [&] { return arange(size).to(dtype); },
          [&] { return x.sum({}, false, {dtype}); },
          [&] { return x.mean({}, false, {dtype}); },
          [&] { return x.cumprod(0, {dtype}); },
          [&] { return x.softmax(0, {dtype}); },
      };
      for (const auto& call : calls) EXPECT_THROW(call(), TypeError) << "call " << &call - calls << " of " << size;
    }
  }
}

TEST(Bounds, AStorageDTypeCannotBeTheDefault) { EXPECT_THROW(set_default_dtype(float8_e5m2), TypeError); }

TEST(Bounds, ANumberThatIsNoDeviceTypeIsRefused) {
  const Device device(static_cast<DeviceType>(9));
  EXPECT_EQ(to_string(device), "DeviceType(9):0");
  EXPECT_THROW((void)ones({2}, {.device = device}), DeviceError);
  EXPECT_THROW((void)ones({2}).to(device), DeviceError);
  EXPECT_THROW(set_default_device(device), DeviceError);
}

TEST(Bounds, ForeignMemoryWithOverflowingSizesOrStridesIsRefused) {
  float element = 0;
  const auto through_dlpack = [&](Shape shape, Shape strides) {
    DLManagedTensor managed{};
    managed.dl_tensor = {
        &element, {kDLCPU, 0}, static_cast<int>(shape.size()), {kDLFloat, 32, 1}, shape.data(), strides.data(), 0};
    (void)from_dlpack(&managed);
  };
  const auto through_blob = [&](const Shape& shape, const Shape& strides) {
    (void)from_blob(&element, shape, {strides});
  };
  constexpr std::int64_t kHalf = std::int64_t{1} << 32;
  for (const auto& borrow : std::initializer_list<std::function<void(Shape, Shape)>>{through_dlpack, through_blob}) {
    EXPECT_THROW(borrow({kHalf, kHalf}, {0, 0}), ShapeError);
    EXPECT_THROW(borrow({0, kHalf, kHalf}, {0, 0, 0}), ShapeError);
    EXPECT_THROW(borrow({INT64_MIN}, {1}), ShapeError);
    EXPECT_THROW(borrow({kHalf + 1}, {kHalf}), StorageError);
    for (const std::int64_t size : {0, 1, 2, 5})
      for (const std::int64_t stride : {INT64_MAX, INT64_MIN, std::int64_t{1} << 62})
        EXPECT_THROW(borrow({size}, {stride}), StorageError);
    EXPECT_NO_THROW(borrow({kHalf, 1}, {0, kHalf}));
  }
}

TEST(Bounds, ModulesNestToALimit) {
  std::vector<nn::Sequential> upwards{nn::Sequential(nn::Linear(1, 1))};
  const auto wrap_last = [&] {
    const nn::Sequential outer;
    outer.append(upwards.back());
    upwards.push_back(outer);
  };
  for (int depth = 1; depth < kDeepest; ++depth) wrap_last();
  EXPECT_THROW(wrap_last(), ValueError);
  EXPECT_EQ(upwards.back().parameters().size(), 2U);
  EXPECT_EQ(upwards.back()(ones({1})).shape(), Shape{1});

  const nn::Sequential root;
  const nn::Sequential* innermost = &root;
  for (int depth = 0; depth < kDeepest; ++depth) innermost = &innermost->append(nn::Sequential());
  EXPECT_THROW(innermost->append(nn::ReLU()), ValueError);
  EXPECT_THROW(innermost->append(root), ValueError);
  EXPECT_EQ(std::ssize(root.named_modules()), kDeepest + 1);
}

TEST(Bounds, BackwardPassesNestToALimit) {
  const Tensor x = ones({1}, {.requires_grad = true});
  int left = 0;
  const autograd::HookHandle handle = x.register_hook([&](const Tensor&) {
    if (--left > 0) x.backward();
    return Tensor();
  });
  left = kDeepest + 1;
  EXPECT_THROW(x.backward(), AutogradError);
  left = kDeepest;
  x.backward();
  EXPECT_EQ(x.grad().item<int>(), kDeepest);
}

}  // namespace
}  // namespace plait::test
