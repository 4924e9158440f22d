// The loops behind rolling fits.
#pragma once

namespace covary {

struct RollingKernels {};

}  // namespace covary
