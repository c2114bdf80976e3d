// The Transport over MPI 3. Every call is a non-blocking one that is polled, so that it can time out and sleep.

#include "distributed/transport.hpp"

#include <mpi.h>

#include <algorithm>
#include <cstring>
#include <map>
#include <stdexcept>
#include <thread>
#include <vector>

#include <fmt/format.h>

#include "core/dtypes.hpp"

namespace plait::distributed {
namespace {

// MPI counts in `int`, and takes working memory in proportion to a message.
constexpr int64_t kPieceBytes = int64_t{16} << 20;

void check(int status) {
  if (status == MPI_SUCCESS) return;
  char text[MPI_MAX_ERROR_STRING];
  int length = 0;
  MPI_Error_string(status, text, &length);
  throw std::runtime_error(fmt::format("MPI failed: {}", std::string_view(text, length)));
}

/// Starts a call with `start(&request)`, and sees it through.
template <class Start>
void complete(Patience patience, const Start& start) {
  using namespace std::chrono_literals;
  MPI_Request request = MPI_REQUEST_NULL;
  check(start(&request));
  const Clock::time_point began = Clock::now();
  for (int done = 0; check(MPI_Test(&request, &done, MPI_STATUS_IGNORE)), done == 0;) {
    const Clock::duration waited = Clock::now() - began;
    if (waited > patience.timeout)
      throw std::runtime_error(fmt::format("the other ranks did not answer in {:g} s", patience.timeout.count()));
    if (patience.sleeps && waited > 200us) {
      std::this_thread::sleep_for(std::min<Clock::duration>(waited / 32, 10ms));
    } else {
      std::this_thread::yield();
    }
  }
}

/// Calls `f(first, count)` for pieces of `total` units, each of `unit_bytes`.
template <class F>
void in_pieces(int64_t total, int64_t unit_bytes, const F& f) {
  const int64_t most = std::max<int64_t>(kPieceBytes / unit_bytes, 1);
  for (int64_t first = 0; first < total; first += most) f(first, static_cast<int>(std::min(most, total - first)));
}

/// Gives the same bits whichever way round the two come, so that every rank ends with the same.
template <ReduceOp kOp, class T>
T combine(T a, T b) {
  if constexpr (kOp == ReduceOp::MIN || kOp == ReduceOp::MAX) {
    constexpr bool kLarger = kOp == ReduceOp::MAX;
    if constexpr (std::is_floating_point_v<T>) {
      if (std::isnan(a) || std::isnan(b)) return std::numeric_limits<T>::quiet_NaN();
      if (a == b) return std::signbit(a) == kLarger ? b : a;
    }
    return kLarger ? std::max(a, b) : std::min(a, b);
  } else {
    using Wrapping = std::conditional_t<std::is_integral_v<T>, std::uint64_t, T>;
    const auto x = static_cast<Wrapping>(a), y = static_cast<Wrapping>(b);  // NOLINT(bugprone-signed-char-misuse)
    return static_cast<T>(kOp == ReduceOp::SUM ? x + y : x * y);
  }
}

template <ReduceOp kOp, class T>
void combine_all(void* in, void* in_out, int* count, MPI_Datatype*) {
  const T* from = static_cast<const T*>(in);
  T* to = static_cast<T*>(in_out);
  for (int i = 0, end = *count; i < end; ++i) to[i] = combine<kOp>(from[i], to[i]);
}

MPI_User_function* combiner(DType dtype, ReduceOp op) {
  return visit_dtype(dtype, [op]<class T>(T) -> MPI_User_function* {
    if constexpr (std::is_class_v<T>) {
      fail_no_kernel("reduce", dtype_of<T>);  // narrow floats come widened
    } else {
      switch (op) {
        case ReduceOp::MIN: return combine_all<ReduceOp::MIN, T>;
        case ReduceOp::MAX: return combine_all<ReduceOp::MAX, T>;
        case ReduceOp::PRODUCT: return combine_all<ReduceOp::PRODUCT, T>;
        default: return combine_all<ReduceOp::SUM, T>;
      }
    }
  });
}

MPI_Datatype type_of(DType dtype) {
  if (is_floating_point(dtype))
    return visit_among<float, double>("reduce", dtype,
                                      []<class T>(T) { return sizeof(T) == 4 ? MPI_FLOAT : MPI_DOUBLE; });
  const std::size_t size = element_size(dtype);
  return size == 1 ? MPI_UINT8_T : size == 2 ? MPI_UINT16_T : size == 4 ? MPI_UINT32_T : MPI_UINT64_T;
}

/// A piece of each rank's block, in memory where whole blocks follow each other.
class SpacedPiece {
 public:
  SpacedPiece(int bytes, int64_t block_bytes) {
    MPI_Datatype piece{};
    check(MPI_Type_contiguous(bytes, MPI_BYTE, &piece));
    check(MPI_Type_create_resized(piece, 0, block_bytes, &type));
    check(MPI_Type_commit(&type));
    MPI_Type_free(&piece);
  }
  SpacedPiece(const SpacedPiece&) = delete;
  SpacedPiece& operator=(const SpacedPiece&) = delete;
  ~SpacedPiece() { MPI_Type_free(&type); }

  MPI_Datatype type{};
};

class Mpi final : public Transport {
 public:
  Mpi() {
    int started = 0, level = 0;
    MPI_Initialized(&started);
    owns_mpi_ = started == 0;
    if (!is_open()) throw std::runtime_error("the program has already ended MPI");
    check(owns_mpi_ ? MPI_Init_thread(nullptr, nullptr, MPI_THREAD_SERIALIZED, &level) : MPI_Query_thread(&level));
    if (level < (owns_mpi_ ? MPI_THREAD_FUNNELED : MPI_THREAD_SERIALIZED))
      throw std::runtime_error("plait calls MPI on a thread of its own; start MPI with MPI_THREAD_SERIALIZED or more");
    // A communicator of its own keeps plait's calls apart from the program's.
    check(MPI_Comm_dup(MPI_COMM_WORLD, &world_));
    check(MPI_Comm_set_errhandler(world_, MPI_ERRORS_RETURN));
    check(MPI_Comm_rank(world_, &rank_));
    check(MPI_Comm_size(world_, &size_));
  }

  int rank() const override { return rank_; }
  int size() const override { return size_; }

  void all_reduce(void* data, int64_t count, DType dtype, ReduceOp op, Patience patience) override {
    const int64_t unit = element_size(dtype);
    in_pieces(count, unit, [&](int64_t first, int piece) {
      complete(patience, [&](MPI_Request* request) {
        return MPI_Iallreduce(MPI_IN_PLACE, static_cast<char*>(data) + first * unit, piece, type_of(dtype),
                              operation(dtype, op), world_, request);
      });
    });
  }

  void reduce_scatter(const void* in, void* out, int64_t count, DType dtype, ReduceOp op, Patience patience) override {
    const int64_t unit = element_size(dtype);
    in_pieces(count, unit * size_, [&](int64_t first, int piece) {
      // A reduction takes no spaced type, so the ranks' pieces are brought together.
      packed_.resize(piece * unit * size_);
      for (int r = 0; r < size_; ++r)
        std::memcpy(&packed_[r * unit * piece], static_cast<const char*>(in) + (r * count + first) * unit,
                    piece * unit);
      complete(patience, [&](MPI_Request* request) {
        return MPI_Ireduce_scatter_block(packed_.data(), static_cast<char*>(out) + first * unit, piece, type_of(dtype),
                                         operation(dtype, op), world_, request);
      });
    });
  }

  void broadcast(void* data, int64_t bytes, int source, Patience patience) override {
    in_pieces(bytes, 1, [&](int64_t first, int piece) {
      complete(patience, [&](MPI_Request* request) {
        return MPI_Ibcast(static_cast<char*>(data) + first, piece, MPI_BYTE, source, world_, request);
      });
    });
  }

  void all_gather(void* data, int64_t bytes, Patience patience) override {
    in_pieces(bytes, 1, [&](int64_t first, int piece) {
      const SpacedPiece spaced(piece, bytes);
      complete(patience, [&](MPI_Request* request) {
        return MPI_Iallgather(MPI_IN_PLACE, 0, MPI_BYTE, static_cast<char*>(data) + first, 1, spaced.type, world_,
                              request);
      });
    });
  }

  bool is_open() const override {
    int ended = 0;
    MPI_Finalized(&ended);
    return ended == 0;
  }

  void close() override {
    if (owns_mpi_) MPI_Finalize();
  }

 private:
  /// Only floating sums are MPI's own, which a network may do itself. The standard leaves the rest open for NaN and for
  /// overflow.
  MPI_Op operation(DType dtype, ReduceOp op) {
    if (op == ReduceOp::SUM && is_floating_point(dtype)) return MPI_SUM;
    const auto [place, is_new] = operations_.try_emplace({dtype, op});
    if (is_new) check(MPI_Op_create(combiner(dtype, op), 1, &place->second));
    return place->second;
  }

  bool owns_mpi_;
  MPI_Comm world_{};
  int rank_ = 0, size_ = 1;
  std::map<std::pair<DType, ReduceOp>, MPI_Op> operations_;
  std::vector<char> packed_;
};

}  // namespace

extern "C" PLAIT_API const TransportPlugin plait_transport{kTransportVersion, []() -> Transport* { return new Mpi; }};

}  // namespace plait::distributed
