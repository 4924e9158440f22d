// The loops behind rolling fits; rolling.hpp gives the method.
#include "kernels/rolling_lanes.inc"

#include "kernels/rolling_states.inc"

#include "kernels/rolling_pairs.inc"

Index figure_count(const Rolling& rolling) {
  return rolling.is_correlation ? 1 : kRollingEstimates + 2 * (rolling.layout.width - 1 + rolling.has_intercept);
}

Index rolling_room(const Rolling& rolling, Index tail_rows, Index head_rows) {
  const StateLayout layout = rolling.layout;
  const Index packed = whole_vectors(tail_rows + (rolling.period ? head_rows : 0)) + whole_vectors(head_rows);
  return kLanes * (States<0>::room(layout) + (tail_rows + 4) * layout.size() +
                   packed * (RowRange::kValues + 2 * layout.width) + (head_rows + 8) * (figure_count(rolling) + 1));
}

/// Rows in lanes, each with the columns of a range.
struct PackedRows {
  Index columns;
  Vec* data;

  PackedRows(const RowRange& rows, Index width, const Index* first, Index steps, Arena& arena)
      : columns(RowRange::kValues + (1 + rows.has_remainders) * width),
        data(arena.take(whole_vectors(steps) * columns)) {
    for (Index k = 0; k < columns; ++k) pack_column(rows, k, first, steps, 0, data + k, columns);
  }
  COVARY_INLINE const Vec* operator[](Index step) const { return data + step * columns; }
};

template <int Width>
struct Summarise {
  static void run(const Rolling& rolling, const RowRange& rows, double* scratch) {
    for (Index first = rows.first; first < rows.end; first += kLanes * rolling.block) {
      Index from[kLanes], nodes[kLanes];
      for (int lane = 0; lane < kLanes; ++lane) {
        from[lane] = std::min(first + lane * rolling.block, rows.end - rolling.block);
        nodes[lane] = rolling.leaves + from[lane] / rolling.block;
      }
      Arena arena{reinterpret_cast<Vec*>(scratch)};
      const States<Width> states(rolling, arena);
      const PackedRows packed(rows, states.width(), from, rolling.block, arena);
      Vec* state = arena.take(states.size());
      states.clear(state);
      for (Index t = 0; t < rolling.block; ++t) states.add_row(state, packed[t], rows.has_remainders, state);
      scatter_states(rolling, state, nodes);
    }
  }
};

template <int Width>
struct GrowTree {
  static void run(const Rolling& rolling, double* scratch) {
    Arena arena{reinterpret_cast<Vec*>(scratch)};
    const States<Width> states(rolling, arena);
    Vec *left = arena.take(states.size()), *right = arena.take(states.size());
    for (Index end = rolling.leaves; end > 1;) {
      const Index first = std::max(end - kLanes, (end + 1) / 2);  // none of these is another's child
      Index nodes[kLanes], lefts[kLanes], rights[kLanes];
      for (int lane = 0; lane < kLanes; ++lane) {
        nodes[lane] = std::min(first + lane, end - 1);
        lefts[lane] = 2 * nodes[lane];
        rights[lane] = lefts[lane] + 1;
      }
      gather_states(rolling, lefts, left);
      gather_states(rolling, rights, right);
      states.merge(left, right, left);
      scatter_states(rolling, left, nodes);
      end = first;
    }
  }
};

template <int Width>
struct FitRuns {
  static void run(const Rolling& rolling, const RunGroup& runs, double* scratch) {
    for (Index first = 0; first < std::ssize(runs.list); first += kLanes)
      fit(rolling, runs, Bundle(rolling, runs, first), {reinterpret_cast<Vec*>(scratch)});
  }

  COVARY_INLINE static void join(const States<Width>& states, const Vec* head, const Vec* rest, Vec* window) {
    rest ? states.merge(head, rest, window) : states.copy(head, window);
  }

  [[gnu::noinline]] static void hand_over(const Rolling& rolling, const States<Width>& states, const Vec* head,
                                          const Vec* rest, Vec doubts, Vec* window, Vec* figures) {
    join(states, head, rest, window);  // solving destroyed it
    for (int lane = 0; lane < kLanes; ++lane)
      if (doubts[lane] != 0)
        solve_window(rolling, reinterpret_cast<double*>(window) + lane, reinterpret_cast<double*>(figures) + lane,
                     kLanes);
  }

  static void fit(const Rolling& rolling, const RunGroup& runs, const Bundle& bundle, Arena arena) {
    const States<Width> states(rolling, arena);
    const Index size = states.size();
    const Index depth = bundle.depth;
    const Index count = figure_count(rolling);
    const PackedRows tail_rows(runs.tails, states.width(), bundle.tail_from, bundle.tail_steps, arena);
    const PackedRows head_rows(runs.heads, states.width(), bundle.head_from, bundle.steps, arena);
    Vec *head = arena.take(size), *tail = arena.take(size), *window = arena.take(size);
    Vec* suffixes = arena.take((depth + 1) * size);
    Vec* figures = arena.take(bundle.steps * count);
    states.clear(suffixes);
    for (Index first = 0; first < bundle.steps; first += bundle.period) {
      for (Index k = 1; k <= depth; ++k)
        states.add_row(suffixes + (k - 1) * size, tail_rows[first + depth - k], runs.tails.has_remainders,
                       suffixes + k * size);
      states.middle(bundle, head);
      for (Index t = first; t < std::min(bundle.steps, first + bundle.period); ++t) {
        states.add_row(head, head_rows[t], runs.heads.has_remainders, head);
        if (runs.starts) bundle.gather_tail(suffixes, size, t, tail);
        const Index left = depth - (t - first);
        const Vec* rest = runs.starts ? tail : left > 0 ? suffixes + left * size : nullptr;
        join(states, head, rest, window);
        if (rolling.is_correlation) {
          figures[t] = states.correlation(window);
        } else if (const Vec doubts = states.solve(window, figures + t * count); sum(doubts) != 0) [[unlikely]] {
          hand_over(rolling, states, head, rest, doubts, window, figures + t * count);
        }
      }
    }
    for (Index k = 0; k < count; ++k) bundle.unpack(figures + k, count, rolling.out + k * rolling.out_stride);
  }
};

template <template <int> class Kernel, class... Arguments>
void at_width(const Rolling& rolling, Arguments... arguments) {
  switch (rolling.layout.width) {
      // clang-format off
    case 2: return Kernel<2>::run(rolling, arguments...);
    case 3: return Kernel<3>::run(rolling, arguments...);
    case 4: return Kernel<4>::run(rolling, arguments...);
    default: return Kernel<0>::run(rolling, arguments...);
      // clang-format on
  }
}

bool correlate_windows(const Rolling& rolling, const RunGroup& runs, double* scratch) {
  const bool has_remainders = runs.tails.has_remainders || runs.heads.has_remainders;
  return (has_remainders ? correlate_runs<true> : correlate_runs<false>)(rolling, runs, scratch);
}

constexpr RollingKernels kRollingKernels{.lanes = kLanes,
                                         .room = rolling_room,
                                         .has_as_large = has_as_large,
                                         .remainders = remainders,
                                         .summarise = at_width<Summarise, const RowRange&, double*>,
                                         .grow_tree = at_width<GrowTree, double*>,
                                         .fit = at_width<FitRuns, const RunGroup&, double*>,
                                         .correlate = correlate_windows};
