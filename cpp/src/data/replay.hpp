// A pass over a whole source, wherever its rows are. See Replay.
#pragma once

#include <cstring>
#include <string_view>
#include <tuple>
#include <typeinfo>

#include "covary/source.hpp"

namespace covary {

/// A state can travel if it is plain bytes, or lists its members in `fields()`.
template <class T>
concept HasFields = requires(T state) { state.fields(); };

/// Calls `transfer(memory, bytes)` on each part of a state in turn, which serves to write it and to read it.
template <class T, class Transfer>
void walk(T& state, Transfer& transfer) {
  if constexpr (HasFields<T>) {
    std::apply([&](auto&... fields) { (walk(fields, transfer), ...); }, state.fields());
  } else if constexpr (std::is_trivially_copyable_v<T>) {
    transfer(&state, sizeof state);
  } else if constexpr (std::is_same_v<T, Matrix>) {
    walk(state.rows, transfer);
    walk(state.columns, transfer);
    walk(state.values, transfer);
  } else {
    static_assert(std::is_trivially_copyable_v<typename T::value_type>);
    std::size_t size = state.size();
    walk(size, transfer);
    state.resize(size);
    if (size > 0) transfer(state.data(), size * sizeof(typename T::value_type));
  }
}

template <class T>
std::string pack(T state) {
  std::string bytes = typeid(T).name();
  auto write = [&](const void* from, std::size_t size) { bytes.append(static_cast<const char*>(from), size); };
  walk(state, write);
  return bytes;
}

template <class T>
T unpack(std::string_view bytes) {
  const auto require = [](bool condition) {
    if (!condition) throw std::runtime_error("The processes of this fit disagree. Install the same covary on each.");
  };
  const std::string_view name = typeid(T).name();
  require(bytes.starts_with(name));
  bytes.remove_prefix(name.size());
  auto read = [&](void* to, std::size_t size) {
    require(size <= bytes.size());
    std::memcpy(to, bytes.data(), size);
    bytes.remove_prefix(size);
  };
  T state{};
  walk(state, read);
  require(bytes.empty());
  return state;
}

/// The total of a pass, where `reduce_local()` gives the state of the rows in this process.
template <class ReduceLocal>
auto total_of(const Source& source, ReduceLocal reduce_local) {
  using State = decltype(reduce_local());
  Replay* replay = source.replay;
  if (!replay) return reduce_local();
  if (replay->passes < replay->totals.size()) return unpack<State>(replay->totals[replay->passes++]);
  State total = replay->parts.empty() ? reduce_local() : unpack<State>(replay->parts.front());
  for (std::size_t k = 1; k < replay->parts.size(); ++k) total.merge(unpack<State>(replay->parts[k]));
  throw PassState{pack(std::move(total))};
}

}  // namespace covary
