#include <cmath>
#include <limits>

#include "distributed/world.hpp"
#include "support/environment.hpp"

namespace plait::test {
namespace {

using namespace distributed;
using Collectives = World;

constexpr DType kDTypes[] = {bool_, uint8,  int8,    int16,    uint16,  int32,  uint32,
                             int64, uint64, float16, bfloat16, float32, float64};
constexpr ReduceOp kOps[] = {ReduceOp::SUM, ReduceOp::AVG, ReduceOp::PRODUCT, ReduceOp::MIN, ReduceOp::MAX};

/// A small whole number, which is negative only if `dtype` can be.
int64_t element(DType dtype, int rank, int64_t place) {
  const int64_t value = (place * 7 + rank * (place + 3)) % 6;
  return dtype == bool_ ? value % 2 : !is_floating_point(dtype) && iinfo(dtype).min == 0 ? value : value - 3;
}

Tensor elements(DType dtype, int rank, const Shape& shape, int64_t first = 0) {
  std::vector<int64_t> values(empty(shape).numel());
  for (std::size_t i = 0; i < values.size(); ++i) values[i] = element(dtype, rank, first + i);
  return tensor(values).view(shape).to(dtype);
}

Tensor combined(DType dtype, ReduceOp op, int ranks, const Shape& shape, int64_t first = 0) {
  std::vector<double> values(empty(shape).numel());
  for (std::size_t i = 0; i < values.size(); ++i) {
    int64_t total = element(dtype, 0, first + i);
    for (int rank = 1; rank < ranks; ++rank) {
      const int64_t x = element(dtype, rank, first + i);
      total = op == ReduceOp::PRODUCT ? total * x
              : op == ReduceOp::MIN   ? std::min(total, x)
              : op == ReduceOp::MAX   ? std::max(total, x)
                                      : total + x;
    }
    values[i] = op != ReduceOp::AVG        ? total
                : is_floating_point(dtype) ? static_cast<double>(total) / ranks
                                           : static_cast<double>(int64_t{total / ranks});
  }
  return tensor(values, {.dtype = float64}).view(shape).to(dtype);
}

/// The values of `x`, in every second element of a transposed storage that otherwise holds ones.
Tensor scattered(const Tensor& x) {
  const Tensor view = ones({x.size(1), x.size(0), 2}, {x.dtype()}).select(2, 1).t();
  return view.copy_(x);
}

TEST_F(Collectives, ReduceEveryDtypeInEveryWay) {
  for (const DType dtype : kDTypes) {
    for (const ReduceOp op : kOps) {
      SCOPED_TRACE(testing::Message() << dtype << " " << static_cast<int>(op));
      for (const bool is_strided : {false, true}) {
        const auto lay_out = [&](const Tensor& x) { return is_strided ? scattered(x) : x; };
        const Tensor x = lay_out(elements(dtype, rank, {5, 7}));
        all_reduce(x, op);
        EXPECT_TRUE(equal(x, combined(dtype, op, ranks, {5, 7})));

        const Tensor whole = lay_out(elements(dtype, rank, {2 * ranks, 3}));
        const Tensor from_whole = lay_out(zeros({2, 3}, {dtype})), from_list = lay_out(zeros({2, 3}, {dtype}));
        reduce_scatter_tensor(from_whole, whole, op);
        reduce_scatter(from_list, whole.split(2), op);
        EXPECT_TRUE(equal(from_whole, combined(dtype, op, ranks, {2, 3}, 6 * rank)));
        EXPECT_TRUE(equal(from_list, from_whole));
        EXPECT_TRUE(equal(whole, elements(dtype, rank, {2 * ranks, 3})));
      }
    }
  }
}

TEST_F(Collectives, MoveEveryDtype) {
  for (const DType dtype : kDTypes) {
    for (const bool is_strided : {false, true}) {
      const auto lay_out = [&](const Tensor& x) { return is_strided ? scattered(x) : x; };
      const Tensor own = lay_out(elements(dtype, rank, {4, 3}));
      const Tensor joined = lay_out(zeros({4 * ranks, 3}, {dtype})), listed = lay_out(zeros({4 * ranks, 3}, {dtype}));
      const Tensor stacked = zeros({ranks, 4, 3}, {dtype});
      all_gather_into_tensor(joined, own);
      all_gather_into_tensor(stacked, own);
      all_gather(listed.split(4), own);
      for (int other = 0; other < ranks; ++other) EXPECT_TRUE(equal(stacked[other], elements(dtype, other, {4, 3})));
      EXPECT_TRUE(equal(joined, stacked.flatten(0, 1)));
      EXPECT_TRUE(equal(listed, joined));
      broadcast(own, ranks - 1);
      EXPECT_TRUE(equal(own, elements(dtype, ranks - 1, {4, 3})));
    }
  }
}

TEST_F(Collectives, TakeEmptyAnd0dTensors) {
  for (const Shape& shape : {Shape{}, Shape{0}, Shape{3, 0}}) {
    Shape stacked = shape;
    stacked.insert_at(0, ranks);
    const Tensor x = full(shape, 2.0), all = zeros(stacked);
    all_reduce(x);
    broadcast(x, 0);
    all_gather_into_tensor(all, x);
    reduce_scatter_tensor(x, all);
    EXPECT_TRUE(equal(x, full(shape, 2.0 * ranks * ranks)));
  }
}

TEST_F(Collectives, AnInputMayBePartOfItsOutput) {
  const Tensor all = arange(4.0 * ranks).view({ranks, 4}) + 100 * rank;
  all_gather_into_tensor(all, all[0]);
  EXPECT_TRUE(equal(all, arange(4.0) + 100 * arange(ranks).unsqueeze(1)));
  reduce_scatter_tensor(all[0], all);
  EXPECT_TRUE(equal(all[0], (arange(4.0) + 100 * rank) * ranks));
}

TEST_F(Collectives, NumbersAtTheEdges) {
  constexpr double kNaN = std::numeric_limits<double>::quiet_NaN();
  for (const ReduceOp op : {ReduceOp::MIN, ReduceOp::MAX}) {
    const Tensor x = tensor({rank == 0 ? kNaN : 1, rank == ranks - 1 ? kNaN : 1, rank % 2 == 0 ? 0.0 : -0.0});
    all_reduce(x, op);
    EXPECT_TRUE(x.narrow(0, 0, 2).isnan().all());
    EXPECT_EQ(std::signbit(x[2].item<float>()), op == ReduceOp::MIN && ranks > 1);
  }
  const Tensor wrapped = full({100}, 200, {uint8});
  all_reduce(wrapped);
  EXPECT_TRUE((wrapped == 200 * ranks % 256).all());
  // Their sums overflow, and their means do not.
  for (const DType dtype : {int8, int64, uint64, float16}) {
    const Tensor edges = dtype == float16
                             ? tensor({-65504, 65504}).to(dtype)
                             : stack({full({}, iinfo(dtype).min, {dtype}), full({}, iinfo(dtype).max, {dtype})});
    const Tensor x = edges.clone();
    all_reduce(x, ReduceOp::AVG);
    EXPECT_TRUE(equal(x, edges)) << dtype;
  }
  const Tensor large = full({1}, rank == 0 ? std::numeric_limits<std::uint64_t>::max() : 1, {uint64});
  all_reduce(large, ReduceOp::MAX);
  EXPECT_EQ(large.item<std::uint64_t>(), std::numeric_limits<std::uint64_t>::max());
}

TEST_F(Collectives, AWriteIsSeenByPendingWorkAndByAutograd) {
  const Tensor x = ones({50'000}) * (rank + 1);
  const Tensor before = x * 2;
  const Tensor weight = ones({50'000}).requires_grad_();
  const Tensor loss = (weight * x).sum();
  all_reduce(x);
  EXPECT_TRUE((before == 2 * (rank + 1)).all());
  EXPECT_TRUE((x == ranks * (ranks + 1) / 2).all());
  EXPECT_THROW(loss.backward(), AutogradError);
  all_reduce(weight);
  EXPECT_TRUE((weight == ranks).all());
  EXPECT_TRUE(weight.is_leaf());
}

TEST_F(Collectives, LargeTensorsGoInPieces) {
  constexpr int64_t kCount = 2'500'003;
  const Tensor own = arange(kCount) * (rank + 1), all = empty({ranks, kCount}, {int64});
  all_gather_into_tensor(all, own);
  EXPECT_TRUE(equal(all, arange(kCount) * arange(1, ranks + 1).unsqueeze(1)));
  reduce_scatter_tensor(own, all);
  EXPECT_TRUE(equal(own, arange(kCount) * (rank + 1) * ranks));
}

TEST_F(Collectives, MoreElementsThanMpiCanCount) {
  if (ranks != 2) GTEST_SKIP() << "each rank takes 3 GiB, so only a world of two tries it";
  constexpr int64_t kPeriod = 251;
  constexpr int64_t kHalf = ((int64_t{1} << 30) / kPeriod + 1) * kPeriod;
  const Tensor pattern = arange(kPeriod).to(uint8);
  const Tensor x = empty({2 * kHalf}, {uint8}), rows = x.view({-1, kPeriod});
  const auto holds = [&](const Tensor& part, const Tensor& row) {
    return (part.view({-1, kPeriod}) == row).all().item<bool>();
  };
  rows.copy_(pattern * (rank + 1));
  all_reduce(x);
  EXPECT_TRUE(holds(x, pattern * 3));
  x.add_(rank);
  broadcast(x, 1);
  EXPECT_TRUE(holds(x, pattern * 3 + 1));
  const Tensor half = x.narrow(0, rank * kHalf, kHalf);
  reduce_scatter_tensor(half, x);
  half.add_(rank);
  all_gather_into_tensor(x, half);
  for (int other = 0; other < 2; ++other)
    EXPECT_TRUE(holds(x.narrow(0, other * kHalf, kHalf), pattern * 6 + 2 + other));
  empty_cache();
}

TEST_F(Collectives, TensorsOnADeviceGoThroughTheHost) {
  const Tensor x = (arange(6.0).view({2, 3}) + rank).t(), all = zeros({ranks, 3, 2});
  EXPECT_EQ(x.device(), test_device());
  all_gather_into_tensor(all, x);
  all_reduce(x, ReduceOp::MAX);
  EXPECT_TRUE(equal(x, all[ranks - 1]));
  reduce_scatter_tensor(x, all, ReduceOp::AVG);
  EXPECT_TRUE(equal(x, all[rank]));
  broadcast(x, 0);
  EXPECT_EQ(x.to_vector<float>(), (std::vector<float>{0, 3, 1, 4, 2, 5}));
}

TEST_F(Collectives, RanksThatDisagreeAllHearOfIt) {
  if (ranks == 1) GTEST_SKIP();
  const bool is_odd_one = rank == ranks - 1;
  const std::string odd_one = "rank " + std::to_string(ranks - 1) + " at ";
  const Tensor x = ones({2, 3});
  const auto error = [](const auto& call) { return message_of<DistributedError>(call); };
  EXPECT_EQ(error([&] {
              all_reduce(is_odd_one ? x.view({3, 2}) : x);
            }),
            "all_reduce: the ranks disagree: rank 0 is at all_reduce(float32 [2, 3], SUM), and " + odd_one +
                "all_reduce(float32 [3, 2], SUM)");
  EXPECT_TRUE(has(error([&] { broadcast(is_odd_one ? x.to(int32) : x, 0); }), odd_one + "broadcast(int32"));
  EXPECT_TRUE(has(error([&] { broadcast(x, is_odd_one ? 1 : 0); }), "from 1"));
  EXPECT_TRUE(has(error([&] { all_reduce(x, is_odd_one ? ReduceOp::MAX : ReduceOp::SUM); }), "MAX"));
  EXPECT_TRUE(has(error([&] { is_odd_one ? barrier() : all_reduce(x); }), odd_one + "barrier()"));
  const int64_t length = is_odd_one ? 4 : 5;
  EXPECT_TRUE(has(error([&] { all_gather_into_tensor(ones({ranks, length}), ones({length})); }), "[4]"));
  EXPECT_TRUE(has(error([&] { reduce_scatter_tensor(ones({length}), ones({ranks, length})); }), "[4]"));
  // A mistake that one rank finds by itself.
  EXPECT_TRUE(has(message_of<Error>([&] {
                    all_gather_into_tensor(ones({ranks, length}), ones({5}));
                  }),
                  "the whole must have shape"));
  all_reduce(x);
  EXPECT_TRUE((x == ranks).all());
}

TEST_F(Collectives, BadArgumentsAreRefused) {
  const Tensor x = ones({3});
  EXPECT_THROW(broadcast(x, ranks), ValueError);
  EXPECT_THROW(broadcast(x, -1), ValueError);
  EXPECT_THROW(all_reduce(x.expand({2, 3})), ValueError);
  EXPECT_THROW(all_reduce(x, static_cast<ReduceOp>(9)), ValueError);
  EXPECT_THROW(all_reduce(Tensor()), Error);
  EXPECT_THROW(all_gather({}, x), ValueError);
  EXPECT_THROW(all_gather(std::vector(ranks, ones({4})), x), ShapeError);
  EXPECT_THROW(reduce_scatter(x, std::vector(ranks, x.to(int32))), TypeError);
  EXPECT_THROW(init_process_group(), DistributedError);
  destroy_process_group();
  EXPECT_TRUE(has(message_of<DistributedError>(barrier), "call init_process_group() first"));
  EXPECT_THROW(init_process_group({.timeout = std::chrono::seconds(0)}), ValueError);
  init_process_group();
  EXPECT_EQ(get_node_local_rank(), rank);
}

}  // namespace
}  // namespace plait::test
