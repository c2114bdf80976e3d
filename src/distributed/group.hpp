#pragma once

#include <sys/types.h>

#include <atomic>
#include <condition_variable>
#include <deque>
#include <functional>
#include <future>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "distributed/transport.hpp"

namespace plait::distributed {

/// One collective call.
struct Call {
  /// Opens its errors.
  const char* operation;
  /// All that the ranks must agree on, in words that follow "rank 1 is at".
  std::string description;
  /// Runs once they have agreed; may be empty.
  std::function<void(Transport&, Patience)> transfer = {};
  /// What `transfer` reads and writes.
  std::vector<std::shared_ptr<const void>> memory = {};
  /// If this earlier call has failed, as it then has on every rank, this one fails in the same way without being made.
  std::shared_future<void> after = {};
};

/// All the ranks. A thread of its own makes their calls, in order, so that the caller can go on computing.
class Group {
 public:
  /// Connects on first use. It lasts as long as the process, since MPI starts only once.
  static Group& join(std::chrono::duration<double> timeout);

  int rank() const { return transport_ != nullptr ? transport_->rank() : 0; }
  int size() const { return transport_ != nullptr ? transport_->size() : 1; }
  int local_rank() const { return local_rank_; }

  /// In a world of one, there is nothing to transfer and the call is finished at once.
  std::shared_future<void> start(Call call);
  void run(Call call) { finish(start(std::move(call))); }
  /// Throws DistributedError if the call failed.
  static void finish(const std::shared_future<void>& call);

 private:
  Group() = default;

  void open();
  std::shared_future<void> post(std::function<void()> job);
  [[noreturn]] void serve();
  void make(const Call& call);
  /// What the ranks are doing, if they are not all doing the same; else empty.
  std::string disagreement(const std::string& description, Patience patience);
  void leave(int status);

  Transport* transport_ = nullptr;
  int local_rank_ = 0;
  pid_t process_ = 0;
  std::atomic<double> timeout_seconds_ = 0;

  std::mutex mutex_;
  std::condition_variable posted_;
  std::deque<std::pair<std::function<void()>, std::promise<void>>> jobs_;

  // These belong to the Group's thread. After a failure, the Transport may still write to them.
  std::string failure_;
  std::vector<std::shared_ptr<const void>> abandoned_;
  std::array<std::uint64_t, 2> digests_{};
  std::vector<std::array<char, 256>> descriptions_;
};

/// That of `init_process_group`; throws DistributedError if there is none.
Group& group(const char* operation);

/// FNV-1a, which unlike std::hash is the same in every build.
std::uint64_t digest(std::string_view text);

}  // namespace plait::distributed
