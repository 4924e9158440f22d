// A hash table that gives each distinct key a code.
#pragma once

#include <cstdint>
#include <tuple>
#include <vector>

namespace covary {

inline std::uint64_t mix(std::uint64_t bits) { return (bits ^ (bits >> 32)) * 0x9e3779b97f4a7c15; }

struct Number {
  std::uint64_t key;

  std::uint64_t hash() const { return mix(key); }
  bool operator==(const Number&) const = default;
};

/// Numbers keys in order of first appearance. Open addressing: std::unordered_map would take longer than the
/// fit.
template <class Key>
class Dictionary {
 public:
  std::int32_t code_of(const Key& key) {
    std::int32_t& code = find(key);
    return code >= 0 ? code : insert(code, key);
  }
  const std::vector<Key>& keys() const { return keys_; }
  auto fields() { return std::tie(shift_, codes_, keys_); }

 private:
  std::int32_t& find(const Key& key) {
    std::size_t place = key.hash() >> shift_;
    while (codes_[place] >= 0 && !(keys_[codes_[place]] == key)) place = (place + 1) & (codes_.size() - 1);
    return codes_[place];
  }

  [[gnu::noinline]] std::int32_t insert(std::int32_t& code, Key key) {
    const auto added = code = std::int32_t(keys_.size());
    keys_.push_back(key);
    if (3 * keys_.size() > codes_.size()) {
      codes_.assign(4 * codes_.size(), -1);
      shift_ -= 2;
      for (std::int32_t k = 0; const Key& known : keys_) find(known) = k++;
    }
    return added;
  }

  int shift_ = 64 - 8;
  std::vector<std::int32_t> codes_ = std::vector<std::int32_t>(1 << 8, -1);
  std::vector<Key> keys_;
};

}  // namespace covary
