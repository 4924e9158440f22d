// Lets the caller stop a long call.
#pragma once

#include <atomic>
#include <chrono>

namespace covary {

/// What a call throws once it is told to stop. It leaves every accumulator as it was.
struct Interrupted {};

/// While one is in scope, long calls on its thread ask `should_stop` about every 50 ms, always on that thread.
class Interruptible {
 public:
  explicit Interruptible(bool (*should_stop)());
  /// For a thread that works on behalf of `owner`, which may be null.
  explicit Interruptible(Interruptible* owner);
  Interruptible(const Interruptible&) = delete;
  ~Interruptible();

  /// That of the calling thread, or null.
  static Interruptible* current();
  /// Whether the calling thread should give up its work.
  static bool is_stopped();
  /// Throws Interrupted if so.
  static void poll() {
    if (is_stopped()) throw Interrupted{};
  }

 private:
  Interruptible *const outer_, *const owner_;
  bool (*const should_stop_)();
  std::chrono::steady_clock::time_point next_ask_ = {};
  std::atomic<bool> stopped_ = false;
};

}  // namespace covary
