#include "runtime/parallel.hpp"

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <mutex>
#include <system_error>
#include <thread>

#include "covary/interrupt.hpp"
#include "covary/runtime.hpp"
#include "runtime/thread_limits.hpp"

namespace covary {
namespace {

std::atomic<int> chosen_count{0};
thread_local bool inside_task = false;  // nested work runs serially

class OrderedRun {
 public:
  using Task = std::function<void(Index)>;

  OrderedRun(Index tasks, Index window, const Task& work, const Task& fold)
      : end_(tasks), window_(window), work_(work), fold_(fold), done_(tasks) {}

  void take_tasks() {
    inside_task = true;
    std::unique_lock lock(mutex_);
    while (true) {
      wait(lock, [&] { return next_ >= end_ || next_ < folded_ + window_; });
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

  void finish() {
    std::unique_lock lock(mutex_);
    wait(lock, [&] { return running_ == 0; });
  }

  void rethrow() const {
    if (error_) std::rethrow_exception(error_);
  }

 private:
  /// The calling thread alone can hear an interrupt, so it keeps listening for the others.
  template <class Condition>
  void wait(std::unique_lock<std::mutex>& lock, Condition condition) {
    while (!progress_.wait_for(lock, std::chrono::milliseconds(50), condition)) {
      lock.unlock();
      Interruptible::is_stopped();
      lock.lock();
    }
  }

  bool attempt(const Task& action, Index task, std::unique_lock<std::mutex>& lock) {
    std::exception_ptr error;
    ++running_;
    lock.unlock();
    try {
      Interruptible::poll();
      action(task);
    } catch (...) {
      error = std::current_exception();
    }
    lock.lock();
    --running_;
    if (error && task < end_) {
      end_ = task;
      error_ = error;
    }
    return !error;
  }

  Index end_;
  Index window_;
  Index next_ = 0;
  Index folded_ = 0;
  Index running_ = 0;
  const Task &work_, &fold_;
  std::vector<bool> done_;
  bool folding_ = false;
  std::exception_ptr error_;
  std::mutex mutex_;
  std::condition_variable progress_;
};

}  // namespace

int thread_count() {
  const int chosen = chosen_count.load();
  return chosen > 0 ? chosen : default_thread_count();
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
    for (Index task = 0; task < tasks; ++task) {
      if (task > 0) Interruptible::poll();
      work(task);
      fold(task);
    }
    return;
  }
  // Threads last for one call only, so a forked process inherits nothing that could hang.
  OrderedRun run(tasks, window, work, fold);
  std::vector<std::thread> helpers;
  helpers.reserve(workers - 1);
  try {
    while (std::ssize(helpers) < workers - 1)
      helpers.emplace_back([&run, owner = Interruptible::current()] {
        const Interruptible with_owner(owner);
        run.take_tasks();
      });
  } catch (const std::exception&) {
    // The system has no more threads to give; fewer do the same job.
  }
  run.take_tasks();
  run.finish();
  for (std::thread& helper : helpers) helper.join();
  run.rethrow();
}

}  // namespace covary
