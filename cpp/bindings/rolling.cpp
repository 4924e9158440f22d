#include "bindings.hpp"

namespace covary::bindings {

void bind_rolling(py::module_&) {}

}  // namespace covary::bindings
