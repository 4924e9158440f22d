// Each case lays out /proc and /sys in a folder, as a kind of host would.
#include <cstdio>
#include <filesystem>
#include <fstream>
#include <map>

#include "covary/base.hpp"
#include "runtime/thread_limits.hpp"

namespace {

bool has_quota(const char* host, double cpus, const char* groups, const std::map<std::string, std::string>& files) {
  const std::filesystem::path root = "mock_root";
  const auto write = [&](const std::string& path, const std::string& text) {
    std::filesystem::create_directories((root / path).parent_path());
    std::ofstream(root / path) << text << '\n';
  };
  std::filesystem::remove_all(root);
  write("proc/self/cgroup", groups);
  for (const auto& [path, text] : files) write("sys/fs/cgroup/" + path, text);
  const double found = covary::cgroup_quota(root.string());
  std::printf("%s: %g CPUs, expected %g\n", host, found, cpus);
  return found == cpus;
}

}  // namespace

int main() {
  using covary::kInfinity;
  const char* const version1 = "4:cpuset:/other\n3:cpu,cpuacct:/docker/abc\n0::/";
  return !(
      has_quota("container", 1.5, "0::/", {{"cpu.max", "150000 100000"}}) &&
      has_quota("no limit", kInfinity, "0::/", {{"cpu.max", "max 100000"}}) &&
      has_quota("service", 3, "0::/system.slice/a:b.service", {{"system.slice/a:b.service/cpu.max", "300 100"}}) &&
      has_quota("tighter parent", 2, "0::/pod/job", {{"pod/cpu.max", "200 100"}, {"pod/job/cpu.max", "800 100"}}) &&
      has_quota("version 1 container", 0.5, version1,
                {{"cpu/cpu.cfs_quota_us", "50000"}, {"cpu/cpu.cfs_period_us", "100000"}}) &&
      has_quota("version 1 host", 4, version1,
                {{"cpu/cpu.cfs_quota_us", "-1"},
                 {"cpu/cpu.cfs_period_us", "100"},
                 {"cpu/other/cpu.cfs_quota_us", "100"},
                 {"cpu/other/cpu.cfs_period_us", "100"},
                 {"cpu/docker/abc/cpu.cfs_quota_us", "400"},
                 {"cpu/docker/abc/cpu.cfs_period_us", "100"}}) &&
      has_quota("unreadable", kInfinity, "junk", {{"cpu.max", "junk"}}));
}
