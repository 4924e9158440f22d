// Large memory: uninitialised room for a value per row, and hints on its use.
#pragma once

#include <algorithm>
#include <cstdint>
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

inline constexpr std::size_t kHugePage = 2 << 20;

/// Without huge pages, faults and TLB misses on a large new buffer cost more than the work done in it.
inline void advise_huge_pages([[maybe_unused]] void* memory, [[maybe_unused]] std::size_t bytes) {
#if defined(__linux__)
  const std::size_t skipped = -std::uintptr_t(memory) % kHugePage;
  if (bytes >= skipped + kHugePage) madvise(static_cast<char*>(memory) + skipped, bytes - skipped, MADV_HUGEPAGE);
#endif
}

/// Fetches the first few cache lines of a record that is about to be updated. Call it from the loop itself: GCC deletes
/// calls to a function or lambda that does nothing but prefetch.
[[gnu::always_inline]] inline void prefetch_record(const double* record, Index size) {
  for (Index at = 0; at < std::min<Index>(size, 48); at += 8) __builtin_prefetch(record + at, 1);
  if (size % 8 != 0 && size < 48) __builtin_prefetch(record + size - 1, 1);
}

/// For `std::free`. Only Linux takes advice on huge pages, so only there is a large block aligned to them.
inline void* allocate_bytes(std::size_t bytes) {
#if defined(__linux__)
  if (bytes >= kHugePage) {
    const std::size_t rounded = (bytes + kHugePage - 1) / kHugePage * kHugePage;
    void* memory = std::aligned_alloc(kHugePage, rounded);
    if (memory) advise_huge_pages(memory, rounded);
    return memory;
  }
#endif
  return std::malloc(bytes);
}

template <class T>
Buffer<T> allocate(Index count) {
  const std::size_t bytes = count * sizeof(T) + 1;  // malloc(0) may give null
  void* memory = allocate_bytes(bytes);
  if (!memory) throw std::bad_alloc();
  return Buffer<T>(static_cast<T*>(memory));
}

}  // namespace covary
