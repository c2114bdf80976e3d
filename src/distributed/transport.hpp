#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>

#include <plait/distributed.hpp>

namespace plait::distributed {

using Clock = std::chrono::steady_clock;

/// How a call waits for the other ranks.
struct Patience {
  /// For each piece.
  std::chrono::duration<double> timeout;
  /// Whether they may be long in coming, so that it should leave the processor free.
  bool sleeps;
};

/// Collective calls on dense host memory of any size. One thread makes them all. Each throws std::runtime_error if it
/// fails or times out; its memory may then still be in use, and no further call may be made.
class Transport {
 public:
  virtual ~Transport() = default;

  virtual int rank() const = 0;
  virtual int size() const = 0;

  // These two take no half precision and no `AVG`.
  virtual void all_reduce(void* data, std::int64_t count, DType dtype, ReduceOp op, Patience patience) = 0;
  /// `in` has `count` elements for each rank, and does not overlap `out`.
  virtual void reduce_scatter(const void* in, void* out, std::int64_t count, DType dtype, ReduceOp op,
                              Patience patience) = 0;

  virtual void broadcast(void* data, std::int64_t bytes, int source, Patience patience) = 0;
  /// `data` has `bytes` for each rank, of which this rank's are filled.
  virtual void all_gather(void* data, std::int64_t bytes, Patience patience) = 0;

  /// False once a program that started MPI itself has ended it.
  virtual bool is_open() const = 0;
  virtual void close() = 0;
};

/// Raise this with any change to this file.
inline constexpr int kTransportVersion = 1;

/// What libplait_mpi exports, as `extern "C" const TransportPlugin plait_transport`.
struct TransportPlugin {
  int version;
  /// Called once, on the thread that will use the result, which is never destroyed.
  Transport* (*open)();
};

}  // namespace plait::distributed
