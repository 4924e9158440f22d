// How many threads the surroundings allow.
#pragma once

#include <string>

namespace covary {

/// The least of the calling thread's CPU affinity, the cgroup quota and OMP_NUM_THREADS. The last two are read once.
int default_thread_count();

/// The tightest CPU quota on this process's cgroups and their ancestors, in CPUs; infinite if there is none.
/// `root` is put before the paths under /proc and /sys.
double cgroup_quota(const std::string& root = "");

}  // namespace covary
