#pragma once

// Python's stack as the place of a call.

namespace plait::python {

/// Has the library take that, and not the machine's.
void use_python_call_sites();

/// The stack cannot be read without the GIL. So if anyone may ask for it, it is kept as `guard` gives that up, until
/// `guard` has it back.
void keep_call_site(const void* guard) noexcept;
void drop_call_site(const void* guard) noexcept;

}  // namespace plait::python
