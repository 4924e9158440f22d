// Scopes that give up and retake the GIL, on a thread that was called from Python.
//
// Once Python is exiting, versions before 3.14 end a daemon thread that asks for the GIL by unwinding its stack.
// Through a destructor, as in pybind11's scopes, that aborts the process. Here the thread sleeps instead, as 3.14's do.
#pragma once

#include <Python.h>

#include <chrono>
#include <thread>
#include <utility>

namespace covary::bindings {

/// Makes a call of Python's C API that may wait for the GIL.
template <class Call>
auto or_sleep(Call call) {
  try {
    return call();
  } catch (...) {
    while (true) std::this_thread::sleep_for(std::chrono::hours(1));
  }
}

/// Null while this thread holds the GIL.
inline thread_local PyThreadState* released_state = nullptr;

inline void hold_gil(bool hold) {
  if (!hold && !released_state) released_state = PyEval_SaveThread();
  if (hold && released_state) or_sleep([] { PyEval_RestoreThread(std::exchange(released_state, nullptr)); });
}

template <bool Hold>
class GilScope {
 public:
  GilScope() { hold_gil(Hold); }
  GilScope(const GilScope&) = delete;
  ~GilScope() { hold_gil(was_held_); }

 private:
  const bool was_held_ = !released_state;
};

using WithGil = GilScope<true>;
using WithoutGil = GilScope<false>;

}  // namespace covary::bindings
