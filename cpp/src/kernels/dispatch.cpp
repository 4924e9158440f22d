// Chooses a kernel table, once, from the CPU and the environment.
#include <cstdlib>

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

std::vector<const Kernels*> supported() {
  std::vector<const Kernels*> tables{&baseline::table};
#if defined(__x86_64__)
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma")) return tables;
  tables.push_back(&avx2::table);
  if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl") &&
      __builtin_cpu_supports("avx512bw"))
    tables.push_back(&avx512::table);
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
