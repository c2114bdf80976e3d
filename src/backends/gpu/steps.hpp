#pragma once

#include <string>

#include "backends/gpu/launcher.hpp"
#include "ir/program.hpp"

namespace plait::gpu {

/// The part of a kernel that runs a Program's steps on one pack. Its operands are the inputs and then the outputs.
class Steps {
 public:
  explicit Steps(const Program& program);

  std::size_t operands() const { return weights_.size(); }
  const PerOperand& weights() const { return weights_; }
  int lanes() const { return lanes_; }

  /// The Program's dimensions, with room for `operands` strides.
  Axes axes(std::size_t operands) const;

  void describe(Variant& variant) const;
  void bind(Arguments& arguments) const;
  /// Needs `at` and `count` in scope. `each_lane` follows the steps, and finds step N of lane `j` in `vN`.
  std::string source(const std::string& each_lane) const;

 private:
  bool is_loaded(std::size_t input) const { return weights_[input] != 0; }
  std::string value(const Step& step, std::size_t number) const;

  const Program& program_;
  PerOperand weights_;
  int lanes_;
};

}  // namespace plait::gpu
