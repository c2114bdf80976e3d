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
  /// If set, the call is only offered: where other ranks make another, it is withdrawn and they never know. This is
  /// then left false.
  std::shared_ptr<bool> is_taken_up = {};
};

/// All the ranks. A thread of its own makes their calls, in order, so that the caller can go on computing.
class Group {
 public:
  /// Connects on first use. It lasts as long as the process, since MPI starts only once.
  static Group& join(const ProcessGroupOptions& options);

  int rank() const { return transport_ != nullptr ? transport_->rank() : 0; }
  int size() const { return transport_ != nullptr ? transport_->size() : 1; }
  int local_rank() const { return local_rank_; }

  /// In a world of one, there is nothing to transfer and the call is finished at once.
  std::shared_future<void> start(Call call);
  void run(Call call) { finish(start(std::move(call))); }
  /// Throws DistributedError if the call failed.
  static void finish(const std::shared_future<void>& call);
  /// Waits until every rank is at some call, and returns whether that is this one. The others' calls go on regardless.
  bool meet(const char* operation, std::string description);
  /// In place of a call that this rank cannot make. The other ranks would otherwise take its next call for this one.
  void tell_of_error(const char* operation, const char* error);
  /// How many calls have been started.
  std::uint64_t calls() const { return calls_; }

 private:
  Group() = default;

  void open();
  std::shared_future<void> post(std::function<void()> job);
  [[noreturn]] void serve();
  void make(const Call& call);
  /// What the ranks are doing, if they are not all doing the same; else empty.
  std::string disagreement(const std::string& description, Patience patience);
  /// Whether the ranks are all at this description.
  bool agree(const std::string& description, bool is_offer, Patience patience);
  void leave(int status);

  Transport* transport_ = nullptr;
  int local_rank_ = 0;
  pid_t process_ = 0;
  std::atomic<double> timeout_seconds_ = 0;
  std::atomic<std::uint64_t> calls_ = 0;

  std::mutex mutex_;
  std::condition_variable posted_;
  std::deque<std::pair<std::function<void()>, std::promise<void>>> jobs_;

  // These belong to the Group's thread. After a failure, the Transport may still write to them.
  std::string failure_;
  std::vector<std::shared_ptr<const void>> abandoned_;
  std::array<std::uint64_t, 3> digests_{};
  std::vector<std::array<char, 256>> descriptions_;
};

/// That of `init_process_group`; throws DistributedError if there is none.
Group& group(const char* operation);

/// FNV-1a, which unlike std::hash is the same in every build.
std::uint64_t digest(std::string_view text);

}  // namespace plait::distributed
