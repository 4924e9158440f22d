#include "runtime/thread_limits.hpp"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <memory>
#include <thread>

#if defined(__linux__)
#include <sched.h>
#endif

#include "covary/base.hpp"
#include "covary/runtime.hpp"

namespace covary {
namespace {

struct Close {
  void operator()(std::FILE* file) const { std::fclose(file); }
};

/// The start of a small file; nothing if it cannot be read. By stdio, which heeds no C++ locale of the host's.
std::string text_of(const std::string& path) {
  const std::unique_ptr<std::FILE, Close> file(std::fopen(path.c_str(), "r"));
  std::string text(1 << 14, '\0');
  text.resize(file ? std::fread(text.data(), 1, text.size(), file.get()) : 0);
  return text;
}

/// Version 2 has "quota period" in one file and version 1 in two. No limit is "max" or -1.
double quota_in(const std::string& group) {
  std::string text = text_of(group + "/cpu.max");
  if (text.empty()) text = text_of(group + "/cpu.cfs_quota_us") + " " + text_of(group + "/cpu.cfs_period_us");
  double quota = 0, period = 0;
  return std::sscanf(text.c_str(), "%lf %lf", &quota, &period) == 2 && quota > 0 && period > 0 ? quota / period
                                                                                               : kInfinity;
}

/// A container may have its own group mounted as the top, so that the rest of its path does not exist.
double quota_along(const std::string& mount, std::string path) {
  double least = quota_in(mount);
  for (; path.starts_with('/'); path.resize(path.rfind('/'))) least = std::min(least, quota_in(mount + path));
  return least;
}

int configured_limit() {
  double limit = std::min(std::ceil(cgroup_quota()), 1e6);
  if (const char* text = std::getenv("OMP_NUM_THREADS"))
    if (const long asked = std::strtol(text, nullptr, 10); asked > 0) limit = std::min(limit, double(asked));
  return int(limit);
}

int allowed_cpus() {
#if defined(__linux__)
  cpu_set_t allowed[8];  // one set holds 1,024 CPUs, and the call fails if the kernel has more
  if (sched_getaffinity(0, sizeof allowed, allowed) == 0) return CPU_COUNT_S(sizeof allowed, allowed);
#endif
  return int(std::thread::hardware_concurrency());
}

}  // namespace

double cgroup_quota(const std::string& root) {
  // Each line is "number:controllers:path", and version 2 lists no controllers.
  const std::string groups = text_of(root + "/proc/self/cgroup");
  double least = kInfinity;
  for (std::size_t start = 0, end; (end = groups.find('\n', start)) != groups.npos; start = end + 1) {
    const std::string line = groups.substr(start, end - start);
    const std::size_t first = line.find(':');
    const std::size_t second = line.find(':', first + 1);
    const std::string controllers = line.substr(first + 1, second - first - 1);
    if (controllers.empty() || ("," + controllers + ",").find(",cpu,") != line.npos)
      least = std::min(least, quota_along(root + (controllers.empty() ? "/sys/fs/cgroup" : "/sys/fs/cgroup/cpu"),
                                          line.substr(second + 1)));
  }
  return least;
}

int default_thread_count() {
  static std::atomic<int> configured{0};  // not a guarded static, whose lock a fork could inherit
  if (configured == 0) configured = configured_limit();
  return std::max(1, std::min(configured.load(), allowed_cpus()));
}

}  // namespace covary

/// The symbol by which threadpoolctl tells this library from others with a like file name.
extern "C" [[gnu::visibility("default")]] int covary_thread_count() { return covary::thread_count(); }
