// The loops behind rolling fits.
constexpr RollingKernels kRollingKernels{};
