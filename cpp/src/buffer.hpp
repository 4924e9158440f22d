// Uninitialised room for a value per row.
#pragma once

#include <cstdlib>
#include <memory>
#include <new>

#if defined(__linux__)
#include <sys/mman.h>
#endif

#include "covary/base.hpp"

namespace covary {

struct Free {
  void operator()(void* memory) const { std::free(memory); }
};
template <class T>
using Buffer = std::unique_ptr<T[], Free>;

/// Large buffers ask for huge pages, without which faults and TLB misses cost more than sorting does.
template <class T>
Buffer<T> allocate(Index count) {
  constexpr std::size_t kHugePage = 2 << 20;
  const std::size_t bytes = count * sizeof(T) + 1, rounded = (bytes + kHugePage - 1) / kHugePage * kHugePage;
  const bool is_large = bytes >= kHugePage;
  void* memory = is_large ? std::aligned_alloc(kHugePage, rounded) : std::malloc(bytes);
  if (!memory) throw std::bad_alloc();
#if defined(__linux__)
  if (is_large) madvise(memory, rounded, MADV_HUGEPAGE);
#endif
  return Buffer<T>(static_cast<T*>(memory));
}

}  // namespace covary
