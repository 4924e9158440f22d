#include "covary/interrupt.hpp"

#include <utility>

namespace covary {
namespace {

thread_local Interruptible* innermost = nullptr;

}  // namespace

Interruptible::Interruptible(bool (*should_stop)())
    : outer_(std::exchange(innermost, this)), owner_(this), should_stop_(should_stop) {}

Interruptible::Interruptible(Interruptible* owner)
    : outer_(std::exchange(innermost, this)), owner_(owner), should_stop_(nullptr) {}

Interruptible::~Interruptible() { innermost = outer_; }

Interruptible* Interruptible::current() { return innermost ? innermost->owner_ : nullptr; }

bool Interruptible::is_stopped() {
  Interruptible* self = innermost;
  if (!self || !self->owner_) return false;
  if (self->should_stop_ && !self->stopped_) {
    const auto now = std::chrono::steady_clock::now();
    if (now >= self->next_ask_) {
      const bool is_first = self->next_ask_ == decltype(next_ask_){};  // short calls never ask
      self->stopped_ = !is_first && self->should_stop_();
      self->next_ask_ = now + std::chrono::milliseconds(50);
    }
  }
  return self->owner_->stopped_;
}

}  // namespace covary
