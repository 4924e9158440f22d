// What the core runs on. Neither choice changes more than rounding, and the thread count not even that.
#pragma once

#include <string>
#include <vector>

namespace covary {

/// The most threads a call may use. The default is the least of the CPU affinity, the cgroup quota and
/// OMP_NUM_THREADS.
int thread_count();
/// 0 restores the default.
void set_thread_count(int count);

/// The instruction sets this CPU can run, slowest first.
std::vector<std::string> instruction_sets();
/// The last of those, unless the environment variable COVARY_ISA names another.
std::string instruction_set();

}  // namespace covary
