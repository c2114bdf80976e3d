#include "distributed/group.hpp"

#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <limits>

#include "core/fail.hpp"
#include "distributed/environment.hpp"
#include "distributed/launch.hpp"
#include "runtime/long_work.hpp"
#include "runtime/own_thread.hpp"

namespace plait::distributed {
namespace {

std::atomic<Group*> initialized_group = nullptr;

}  // namespace

Group& Group::join(const ProcessGroupOptions& options) {
  static auto* const all = new Group;
  // MPI cannot be started again, so a failure is kept too.
  static const auto* const opened = new std::shared_future(std::async(std::launch::deferred, [] { all->open(); }));
  all->timeout_seconds_ = options.timeout.count();
  if (may_have_company(options)) finish(*opened);
  check_world(all->rank(), all->size(), options);
  return *all;
}

void Group::open() {
  process_ = getpid();
  pthread_detach(start_thread("plait ranks", [this] { serve(); }));
  const std::chrono::duration<double> timeout(timeout_seconds_);
  const std::shared_future<void> connected = post([this, timeout] {
    try {
      transport_ = connect();
      local_rank_ = share_host(*transport_, {timeout, true});
    } catch (const std::runtime_error& error) {
      fail<DistributedError>("init_process_group: {}", error.what());
    }
  });
  // Starting MPI waits for every rank, with no limit of its own. A year is within the range of the clock.
  if (connected.wait_for(std::min<std::chrono::duration<double>>(timeout, std::chrono::years(1))) !=
      std::future_status::ready)
    fail<DistributedError>("init_process_group: the other ranks did not join in {:g} s", timeout.count());
  connected.get();
#ifdef __GLIBC__
  on_exit([](int status, void* self) { static_cast<Group*>(self)->leave(status); }, this);
#else
  static Group* const self = this;
  std::atexit([] { self->leave(0); });
#endif
}

std::shared_future<void> Group::post(std::function<void()> job) {
  const std::lock_guard lock(mutex_);
  std::promise<void>& promise = jobs_.emplace_back(std::move(job), std::promise<void>()).second;
  posted_.notify_one();
  return promise.get_future();
}

void Group::serve() {
  while (true) {
    std::unique_lock lock(mutex_);
    posted_.wait(lock, [this] { return !jobs_.empty(); });
    auto [job, promise] = std::move(jobs_.front());
    jobs_.pop_front();
    lock.unlock();
    try {
      // The job lets go of its tensors before its caller wakes.
      std::function<void()>(std::move(job))();
      promise.set_value();
    } catch (...) {
      promise.set_exception(std::current_exception());
    }
  }
}

std::shared_future<void> Group::start(Call call) {
  ++calls_;
  if (transport_ == nullptr) return {};
  if (getpid() != process_) fail<DistributedError>("{}: a forked child is not one of the ranks", call.operation);
  return post([this, call = std::move(call)] { make(call); });
}

void Group::finish(const std::shared_future<void>& call) {
  if (!call.valid()) return;
  detail::announce_long_work();
  call.get();
}

bool Group::meet(const char* operation, std::string description) {
  if (getpid() != process_) return false;
  const auto is_taken_up = std::make_shared<bool>(false);
  run({.operation = operation, .description = std::move(description), .is_taken_up = is_taken_up});
  return *is_taken_up;
}

void Group::tell_of_error(const char* operation, const char* error) {
  if (const auto told = start({operation, fmt::format("an error ({})", error)}); told.valid()) {
    detail::announce_long_work();
    told.wait();
  }
}

void Group::make(const Call& call) {
  if (call.after.valid()) call.after.get();
  if (!failure_.empty())
    fail<DistributedError>("{}: the ranks have been out of reach since {}", call.operation, failure_);
  const std::chrono::duration<double> timeout(timeout_seconds_);
  std::string differences;
  try {
    if (!transport_->is_open()) throw std::runtime_error("the program has ended MPI");
    if (call.is_taken_up) {
      *call.is_taken_up = agree(call.description, true, {timeout, true});
      return;
    }
    differences = disagreement(call.description, {timeout, true});
    if (differences.empty() && call.transfer) call.transfer(*transport_, {timeout, false});
  } catch (const std::exception& error) {
    failure_ = fmt::format("{}: {}", call.operation, error.what());
    abandoned_ = call.memory;
    throw DistributedError(failure_);
  }
  if (!differences.empty()) fail<DistributedError>("{}: the ranks disagree: {}", call.operation, differences);
}

bool Group::agree(const std::string& description, bool is_offer, Patience patience) {
  while (true) {
    // The greatest digest, the least, and whether any rank will now withdraw and come with another call.
    digests_ = {digest(description), ~digest(description), is_offer};
    transport_->all_reduce(digests_.data(), digests_.size(), uint64, ReduceOp::MAX, patience);
    if (digests_[0] == ~digests_[1]) return true;
    if (is_offer || digests_[2] == 0) return false;
  }
}

std::string Group::disagreement(const std::string& description, Patience patience) {
  if (agree(description, false, patience)) return {};

  descriptions_.assign(size(), {});
  description.copy(descriptions_[rank()].data(), descriptions_[0].size() - 1);
  transport_->all_gather(descriptions_.data(), descriptions_[0].size(), patience);
  const auto differs = [&](const auto& other) { return other != descriptions_[0]; };
  const auto other = std::find_if(descriptions_.begin(), descriptions_.end(), differs);
  if (other == descriptions_.end())
    return fmt::format("each is at {}..., and they differ later", descriptions_[0].data());
  return fmt::format("rank 0 is at {}, and rank {} at {}", descriptions_[0].data(), other - descriptions_.begin(),
                     other->data());
}

// A rank that has failed leaves at once, which has the launcher end the others. One that has finished stays to tell any
// that still count on it.
void Group::leave(int status) {
  if (status != 0 || getpid() != process_) return;
  post([this] {
    if (!failure_.empty() || !transport_->is_open()) return;
    const Patience for_ever{std::chrono::duration<double>(std::numeric_limits<double>::infinity()), true};
    while (!disagreement("the end of its program", for_ever).empty()) continue;
    transport_->close();
  }).wait();
}

std::uint64_t digest(std::string_view text) {
  std::uint64_t hash = 0xcbf29ce484222325;
  for (const char c : text) hash = (hash ^ static_cast<unsigned char>(c)) * 0x100000001b3;
  return hash;
}

Group& group(const char* operation) {
  Group* all = initialized_group;
  if (all == nullptr) fail<DistributedError>("{}: call init_process_group() first", operation);
  return *all;
}

void init_process_group(const ProcessGroupOptions& options) {
  if (!(options.timeout.count() > 0))
    fail<ValueError>("init_process_group: the timeout must be positive, not {} s", options.timeout.count());
  if (options.world_size.value_or(1) < 1)
    fail<ValueError>("init_process_group: world_size must be positive, not {}", *options.world_size);
  if (is_initialized()) fail<DistributedError>("init_process_group: it has been called already");
  initialized_group = &Group::join(options);
}

void destroy_process_group() {
  group("destroy_process_group");
  initialized_group = nullptr;
}

bool is_initialized() { return initialized_group != nullptr; }
int get_rank() { return group("get_rank").rank(); }
int get_world_size() { return group("get_world_size").size(); }
int get_node_local_rank() { return group("get_node_local_rank").local_rank(); }

}  // namespace plait::distributed
