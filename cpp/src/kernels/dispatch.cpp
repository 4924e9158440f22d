// Chooses a kernel table, once, from the CPU and the environment.
#include <cstdlib>

#if defined(__x86_64__)
#include <cpuid.h>
#endif

#include "covary/runtime.hpp"
#include "kernels/kernels.hpp"

namespace covary {

namespace baseline {
extern const Kernels table;
}
namespace avx2 {
extern const Kernels table;
}
namespace avx512 {
extern const Kernels table;
}

namespace {

#if defined(__x86_64__)
bool has_all(unsigned found, unsigned wanted) { return (found & wanted) == wanted; }

/// Asks the CPU itself, since `__builtin_cpu_supports` finds nothing with Zig's runtime for Windows.
void add_wide_tables(std::vector<const Kernels*>& tables) {
  unsigned eax = 0, ebx = 0, ecx = 0, edx = 0;
  if (!__get_cpuid(1, &eax, &ebx, &ecx, &edx) || !has_all(ecx, bit_OSXSAVE | bit_AVX | bit_FMA)) return;

  // Wide registers can be used only if the operating system saves them.
  constexpr unsigned kAvxRegisters = 0x06;
  constexpr unsigned kAvx512Registers = 0xe6;
  unsigned saved = 0;
  asm volatile("xgetbv" : "=a"(saved), "=d"(edx) : "c"(0));

  if (!__get_cpuid_count(7, 0, &eax, &ebx, &ecx, &edx)) return;
  if (!has_all(saved, kAvxRegisters) || !has_all(ebx, bit_AVX2)) return;
  tables.push_back(&avx2::table);
  if (has_all(saved, kAvx512Registers) && has_all(ebx, bit_AVX512F | bit_AVX512DQ | bit_AVX512VL | bit_AVX512BW))
    tables.push_back(&avx512::table);
}
#endif

std::vector<const Kernels*> supported() {
  std::vector<const Kernels*> tables{&baseline::table};
#if defined(__x86_64__)
  add_wide_tables(tables);
#endif
  return tables;
}

const Kernels& choose() {
  const char* forced = std::getenv("COVARY_ISA");
  if (!forced || !*forced) return *supported().back();
  std::string names;
  for (const Kernels* table : supported()) {
    if (std::string(forced) == table->name) return *table;
    names += (names.empty() ? "" : ", ") + std::string(table->name);
  }
  throw std::runtime_error("COVARY_ISA is '" + std::string(forced) + "', but this CPU runs only: " + names + ".");
}

}  // namespace

const Kernels& kernels() {
  static const Kernels& chosen = choose();
  return chosen;
}

std::vector<std::string> instruction_sets() {
  std::vector<std::string> names;
  for (const Kernels* table : supported()) names.emplace_back(table->name);
  return names;
}

std::string instruction_set() { return kernels().name; }

}  // namespace covary
