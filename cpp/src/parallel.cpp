#include "parallel.hpp"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <condition_variable>
#include <cstdlib>
#include <fstream>
#include <mutex>
#include <system_error>
#include <thread>

#if defined(__linux__)
#include <sched.h>
#endif

#include "covary/runtime.hpp"

namespace covary {
namespace {

std::atomic<int> chosen_count{0};
thread_local bool inside_task = false;  // nested work runs serially

int default_count() {
  double count = std::thread::hardware_concurrency();
#if defined(__linux__)
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) count = CPU_COUNT(&allowed);
  double quota = 0, period = 0;
  if (!(std::ifstream("/sys/fs/cgroup/cpu.max") >> quota >> period)) {
    std::ifstream("/sys/fs/cgroup/cpu/cpu.cfs_quota_us") >> quota;
    std::ifstream("/sys/fs/cgroup/cpu/cpu.cfs_period_us") >> period;
  }
  if (quota > 0 && period > 0) count = std::min(count, std::ceil(quota / period));
#endif
  if (const char* text = std::getenv("OMP_NUM_THREADS"))
    if (const long asked = std::strtol(text, nullptr, 10); asked > 0) count = std::min(count, double(asked));
  return std::max(1, int(count));
}

class OrderedRun {
 public:
  using Task = std::function<void(Index)>;

  OrderedRun(Index tasks, Index window, const Task& work, const Task& fold)
      : end_(tasks), window_(window), work_(work), fold_(fold), done_(tasks) {}

  void take_tasks() {
    inside_task = true;
    std::unique_lock lock(mutex_);
    while (true) {
      progress_.wait(lock, [&] { return next_ >= end_ || next_ < folded_ + window_; });
      if (next_ >= end_) break;
      const Index task = next_++;
      done_[task] = attempt(work_, task, lock);
      if (!folding_) {
        folding_ = true;
        while (folded_ < end_ && done_[folded_] && attempt(fold_, folded_, lock)) ++folded_;
        folding_ = false;
      }
      progress_.notify_all();
    }
    inside_task = false;
  }

  void rethrow() const {
    if (error_) std::rethrow_exception(error_);
  }

 private:
  bool attempt(const Task& action, Index task, std::unique_lock<std::mutex>& lock) {
    std::exception_ptr error;
    lock.unlock();
    try {
      action(task);
    } catch (...) {
      error = std::current_exception();
    }
    lock.lock();
    if (error && task < end_) end_ = task, error_ = error;
    return !error;
  }

  Index end_, window_, next_ = 0, folded_ = 0;
  const Task &work_, &fold_;
  std::vector<bool> done_;
  bool folding_ = false;
  std::exception_ptr error_;
  std::mutex mutex_;
  std::condition_variable progress_;
};

}  // namespace

int thread_count() {
  static const int fallback = default_count();
  const int chosen = chosen_count.load();
  return chosen > 0 ? chosen : fallback;
}

void set_thread_count(int count) { chosen_count = count; }

Index workers_for(Index tasks, double nanoseconds) {
  constexpr double kWorthAThread = 100'000;  // a few times what it takes to start one
  if (inside_task || nanoseconds < 2 * kWorthAThread) return 1;
  return std::max<Index>(1, std::min<Index>({tasks, thread_count(), Index(nanoseconds / kWorthAThread)}));
}

void run_in_order(Index tasks, Index workers, Index window, const std::function<void(Index)>& work,
                  const std::function<void(Index)>& fold) {
  if (workers == 1) {
    for (Index task = 0; task < tasks; ++task) work(task), fold(task);
    return;
  }
  // Threads last for one call only, so a forked process inherits nothing that could hang.
  OrderedRun run(tasks, window, work, fold);
  std::vector<std::thread> helpers;
  helpers.reserve(workers - 1);
  try {
    while (std::ssize(helpers) < workers - 1) helpers.emplace_back([&] { run.take_tasks(); });
  } catch (const std::exception&) {
    // The system has no more threads to give; fewer do the same job.
  }
  run.take_tasks();
  for (std::thread& helper : helpers) helper.join();
  run.rethrow();
}

}  // namespace covary
