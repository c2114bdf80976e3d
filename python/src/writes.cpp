#include "define.hpp"

namespace plait::python {

void bind_writes(Operations& operations) {
  // PyTorch's manual has the first name, and PyTorch takes the second.
  for (const char* source_name : {"src", "other"})
    operations.method(
        "copy_", "Writes another tensor, broadcast and converted, from any device.",
        +[](In x, const Operand& source, bool) -> In {
          return source.tensor() != nullptr ? x.copy_(*source.tensor()) : x.fill_(source);
        },
        "input"_a, nb::arg(source_name), "non_blocking"_a = false);
  operations.both(
      "fill_", "Writes a number or a 0-d tensor to every element.",
      +[](In x, const Operand& value) -> In { return x.fill_(value); }, "input"_a, "value"_a);
  operations.both(
      "zero_", "`fill_(0)`.", +[](In x) -> In { return x.zero_(); }, "input"_a);
}

}  // namespace plait::python
