#include "bindings.hpp"
#include "covary/design.hpp"
#include "covary/runtime.hpp"

PYBIND11_MODULE(_core, module) {
  using namespace covary;
  using namespace covary::bindings;

  bind_errors(module);

  module.attr("VERSION") = COVARY_VERSION;
  module.attr("COMPILER") = COVARY_COMPILER;
  module.attr("MAX_PREDICTORS") = kMaxPredictors;
  module.def("thread_count", thread_count);
  module.def("set_thread_count", set_thread_count);
  module.def("instruction_set", instruction_set);
  module.def("instruction_sets", instruction_sets);

  bind_columns(module);
  bind_sources(module);
  bind_design(module);
  bind_factors(module);
  bind_objects(module);
  bind_regression(module);
  bind_inference(module);
  bind_correlation(module);
  bind_lines(module);
  bind_accumulators(module);
  bind_groups(module);
  bind_resampling(module);
  bind_rolling(module);
}
