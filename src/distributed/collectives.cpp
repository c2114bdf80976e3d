// Each call checks its arguments, brings its tensors into dense host memory, has the Group transfer that, and writes
// the results back.

#include "distributed/collectives.hpp"

#include <cstring>

#include "distributed/group.hpp"
#include "primitives/storage/write.hpp"
#include "primitives/support/handles.hpp"

namespace plait::distributed {
namespace {

const char* name_of(ReduceOp op) {
  constexpr std::array kNames{"SUM", "AVG", "PRODUCT", "MIN", "MAX"};
  const auto index = static_cast<std::size_t>(op);
  if (index >= kNames.size()) fail<ValueError>("{} is not a ReduceOp", index);
  return kNames[index];
}

int64_t bytes_of(In x) { return x.numel() * static_cast<int64_t>(x.element_size()); }
bool is_on_host(In x) { return x.device().is_cpu() && x.is_contiguous(); }

/// Makes the call that `prepare()` returns. If that throws, the other ranks are told why instead of being left waiting.
template <class Prepare>
void collective(const char* operation, const Prepare& prepare) {
  Group& all = group(operation);
  Call call;
  try {
    call = prepare();
  } catch (const std::exception& error) {
    all.tell_of_error(operation, error.what());
    throw;
  }
  all.run(std::move(call));
}

void check_target(const char* operation, In target) {
  check_no_tangent(operation, target);
  check_distinct_elements(operation, target);
  fusion::check_writable(*array_of(target).buffer);
}

/// `x` if it is dense on the host, and else a copy that is.
Tensor on_host(In x) { return x.detach().to(Device()).contiguous(); }

/// Where a transfer can write what is meant for `target`.
Tensor room_for(In target) {
  return is_on_host(target) ? target.detach() : empty(target.shape(), {target.dtype(), Device()});
}

std::shared_ptr<const void> expose_to_read(In x) {
  fusion::evaluate(*array_of(x).buffer);
  return {std::make_shared<Array>(array_of(x)), array_of(x).address()};
}

/// `result` has the elements of `target`, and may be its own memory.
void deliver(In target, In result) {
  if (array_of(result).buffer == array_of(target).buffer) {
    array_of(target).buffer->count_write();
  } else {
    target.detach().copy_(result.view(target.shape()));
  }
}

/// A ReduceOp on one dtype, in the terms that a Transport takes.
class Combination {
 public:
  Combination(const char* operation, ReduceOp op, DType dtype)
      : ranks_(group(operation).size()),
        is_mean_(op == ReduceOp::AVG),
        op_(is_mean_ ? ReduceOp::SUM : op),
        dtype_(dtype) {}

  ReduceOp op() const { return op_; }

  /// An integer's mean goes as a quotient and a remainder, whose sums cannot spoil it by overflowing.
  Tensor encode(In x) const {
    if (!is_mean_ || is_floating_point(dtype_)) return on_host(widened(x.detach()));
    const Tensor wide = x.to(Device(), dtype_ == uint64 ? uint64 : int64);
    return stack({floor_divide(wide, ranks_), remainder(wide, ranks_)}, -1);
  }

  Tensor decode(In total) const {
    if (!is_mean_) return total.to(dtype_);
    if (is_floating_point(dtype_)) return (total / ranks_).to(dtype_);
    const Tensor rest = total.select(-1, 1);
    const Tensor floor = total.select(-1, 0) + floor_divide(rest, ranks_);
    return where((floor < 0) & (remainder(rest, ranks_) != 0), floor + 1, floor).to(dtype_);
  }

 private:
  int ranks_;
  bool is_mean_;
  ReduceOp op_;
  DType dtype_;
};

/// `whole` has to be one `part` for each rank, stacked or joined along the first dimension.
void check_parts(const char* operation, In whole, In part) {
  check_same_dtype(operation, whole, part);
  const int ranks = group(operation).size();
  Shape stacked = part.shape(), joined = part.ndim() > 0 ? part.shape() : Shape{1};
  stacked.insert_at(0, ranks);
  joined[0] *= ranks;
  if (whole.shape() != stacked && whole.shape() != joined)
    fail<ShapeError>("{}: for {} ranks and parts of shape {}, the whole must have shape {} or {}, not {}", operation,
                     ranks, part.shape(), joined, stacked, whole.shape());
}

void check_list(const char* operation, const std::vector<Tensor>& list, In part) {
  if (std::ssize(list) != group(operation).size())
    fail<ValueError>("{}: the list has {} tensors, and there are {} ranks", operation, list.size(),
                     group(operation).size());
  for (In x : list) {
    check_same_dtype(operation, x, part);
    if (x.shape() != part.shape())
      fail<ShapeError>("{}: each of the list must have shape {}, not {}", operation, part.shape(), x.shape());
  }
}

/// `whole` is dense on the host.
Call gathering(const char* operation, In whole, In input) {
  check_no_tangent(operation, input);
  // A world of one makes no transfer. Elsewhere `whole` is left alone until the ranks have agreed.
  if (group(operation).size() == 1) whole.view(input.shape()).copy_(input);
  const auto from = expose_to_read(on_host(input));
  const auto to = expose(whole);
  const auto transfer = [in = from.get(), out = static_cast<char*>(to.get()), bytes = bytes_of(input)](
                            Transport& transport, Patience patience) {
    if (bytes > 0) std::memmove(out + transport.rank() * bytes, in, bytes);
    transport.all_gather(out, bytes, patience);
  };
  return {operation, fmt::format("all_gather({})", kind_of(input)), transfer, {from, to}};
}

/// `inputs()` gives the parts, in one tensor.
template <class Inputs>
void scatter_combination(const char* operation, In output, ReduceOp op, const Inputs& inputs) {
  std::optional<Combination> combination;
  Tensor total;
  collective(operation, [&]() -> Call {
    const std::string description = fmt::format("reduce_scatter({}, {})", kind_of(output), name_of(op));
    check_target(operation, output);
    const int ranks = group(operation).size();
    Tensor parts = inputs().reshape({ranks, output.numel()});
    check_no_tangent(operation, parts);
    parts = combination.emplace(operation, op, output.dtype()).encode(parts);
    total = ranks == 1 ? parts.select(0, 0).clone() : empty_like(parts.select(0, 0));
    const auto from = expose_to_read(parts);
    const auto to = expose(total);
    const auto transfer = [in = from.get(), out = to.get(), count = total.numel(), dtype = total.dtype(),
                           op = combination->op()](Transport& transport, Patience patience) {
      transport.reduce_scatter(in, out, count, dtype, op, patience);
    };
    return {operation, description, transfer, {from, to}};
  });
  deliver(output, combination->decode(total));
}

}  // namespace

std::string kind_of(In x) { return to_string(x.dtype()) + ' ' + to_string(x.shape()); }

std::shared_ptr<void> expose(In x) {
  return visit_dtype(x.dtype(), [&]<class T>(T) -> std::shared_ptr<void> { return x.shared_data<T>(); });
}

void all_reduce(In x, ReduceOp op) {
  constexpr const char* kOperation = "all_reduce";
  const NoGrad guard;
  std::optional<Combination> combination;
  Tensor total;
  collective(kOperation, [&]() -> Call {
    const std::string description = fmt::format("all_reduce({}, {})", kind_of(x), name_of(op));
    check_target(kOperation, x);
    total = combination.emplace(kOperation, op, x.dtype()).encode(x);
    const auto memory = expose(total);
    const auto transfer = [data = memory.get(), count = total.numel(), dtype = total.dtype(), op = combination->op()](
                              Transport& transport, Patience patience) {
      transport.all_reduce(data, count, dtype, op, patience);
    };
    return {kOperation, description, transfer, {memory}};
  });
  deliver(x, combination->decode(total));
}

void broadcast(const char* operation, const std::string& subject, In x, int source) {
  const NoGrad guard;
  const bool sends = source == group(operation).rank();
  Tensor dense;
  collective(operation, [&]() -> Call {
    if (source < 0 || source >= group(operation).size())
      fail<ValueError>("{}: there is no rank {} among {}", operation, source, group(operation).size());
    if (!sends) check_target(operation, x);
    dense = sends ? on_host(x) : room_for(x);
    const std::shared_ptr<const void> memory = sends ? expose_to_read(dense) : expose(dense);
    const auto transfer = [data = const_cast<void*>(memory.get()), bytes = bytes_of(x), source](Transport& transport,
                                                                                                Patience patience) {
      transport.broadcast(data, bytes, source, patience);
    };
    return {operation, fmt::format("broadcast({}{}, from {})", subject, kind_of(x), source), transfer, {memory}};
  });
  if (!sends) deliver(x, dense);
}

void broadcast(In x, int source) { broadcast("broadcast", "", x, source); }

void all_gather(const std::vector<Tensor>& outputs, In input) {
  constexpr const char* kOperation = "all_gather";
  const NoGrad guard;
  Tensor whole;
  collective(kOperation, [&] {
    check_list(kOperation, outputs, input);
    for (In output : outputs) check_target(kOperation, output);
    whole = empty({std::ssize(outputs), input.numel()}, {input.dtype(), Device()});
    return gathering(kOperation, whole, input);
  });
  for (std::size_t rank = 0; rank < outputs.size(); ++rank) deliver(outputs[rank], whole.select(0, rank));
}

void all_gather_into_tensor(In output, In input) {
  constexpr const char* kOperation = "all_gather_into_tensor";
  const NoGrad guard;
  Tensor whole;
  collective(kOperation, [&] {
    check_parts(kOperation, output, input);
    check_target(kOperation, output);
    whole = room_for(output);
    return gathering(kOperation, whole, input);
  });
  deliver(output, whole);
}

void reduce_scatter(In output, const std::vector<Tensor>& inputs, ReduceOp op) {
  const NoGrad guard;
  scatter_combination("reduce_scatter", output, op, [&] {
    check_list("reduce_scatter", inputs, output);
    return stack(inputs);
  });
}

void reduce_scatter_tensor(In output, In input, ReduceOp op) {
  const NoGrad guard;
  scatter_combination("reduce_scatter_tensor", output, op, [&] {
    check_parts("reduce_scatter_tensor", input, output);
    return input;
  });
}

void barrier() { group("barrier").run({"barrier", "barrier()"}); }

}  // namespace plait::distributed
