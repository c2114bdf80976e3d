#pragma once

// Every rank runs every test. None may return early on a failure, or the others would be left at its next call.

#include <gtest/gtest.h>

#include <plait/plait.hpp>

namespace plait::test {

class World : public testing::Test {
 protected:
  World() {
    distributed::init_process_group({.timeout = std::chrono::minutes(2)});
    rank = distributed::get_rank();
    ranks = distributed::get_world_size();
  }
  ~World() override { distributed::destroy_process_group(); }

  /// Whether `x` has the same bits as on rank 0.
  static bool is_shared(const Tensor& x) {
    const Tensor first = x.detach().clone();
    distributed::broadcast(first, 0);
    return equal(first, x);
  }

  /// The message of the `E` that `call` throws.
  template <class E, class Call>
  static std::string message_of(const Call& call) {
    try {
      call();
    } catch (const E& error) {
      return error.what();
    }
    return "no error";
  }

  int rank = 0;
  int ranks = 1;
};

inline testing::AssertionResult has(const std::string& text, const std::string& part) {
  return text.find(part) != std::string::npos ? testing::AssertionSuccess() : testing::AssertionFailure() << text;
}

}  // namespace plait::test
