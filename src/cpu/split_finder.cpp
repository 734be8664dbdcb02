#include "cpu/split_finder.h"

#include "comm/comm.h"
#include "cpu/best_split.h"

namespace ell::cpu {
namespace {

constexpr Index kCachedCells = Index{1} << 14;  // a part of the second-level cache
constexpr Index kWindowBytes = Index{256} << 20;
constexpr Index kTasksAThread = 6;
// With fewer rows a task, adding up the tasks' histograms costs too much: cut by bands instead.
constexpr Index kLeastRowsATask = 8192;

// Walks a node's rows through a range of slabs.
class RowLister {
 public:
  RowLister(const std::vector<Slab>& slabs, Index first_slab, Index end_slab, const Router& router,
            const Siblings& pair, Index first_byte)
      : slabs_(slabs),
        slab_(first_slab),
        end_slab_(end_slab),
        router_(router),
        pair_(pair),
        first_byte_(first_byte) {}

  void fill(RowRun& run) {
    run.count = 0;
    while (slab_ < end_slab_ && run.count < RowRun::kRows) {
      const Slab& slab = slabs_[slab_];
      const Span<const std::uint16_t> all = router_.rows_of(slab_, pair_.tree, pair_.place);
      const Span<const std::uint16_t> rows(
          all.data() + done_, lesser<Index>(all.size() - done_, RowRun::kRows - run.count));
      switch (slab.page.sparse.entry_bytes) {
        case 0:
          list_dense(slab, rows, run);
          break;
        case 2:
          list_sparse<std::uint16_t>(slab, rows, run);
          break;
        default:
          list_sparse<std::uint32_t>(slab, rows, run);
      }
      run.count += static_cast<int>(rows.size());
      done_ += rows.size();
      if (done_ == all.size()) ++slab_, done_ = 0;
    }
  }

 private:
  void list_dense(const Slab& slab, Span<const std::uint16_t> rows, RowRun& run) const {
    const Symbol* symbols = slab.page.by_row + first_byte_;
    const Gradient* gradients = pair_.gradients + slab.first;
    const auto stride = static_cast<std::uint32_t>(slab.page.row_stride);
    for (Index i = 0, first = run.count; i < rows.size(); ++i) {
      run.symbols[first + i] = symbols + std::uint64_t{rows[i]} * stride;
      run.gradients[first + i] = gradients + rows[i];
    }
  }

  template <class Entry>
  void list_sparse(const Slab& slab, Span<const std::uint16_t> rows, RowRun& run) const {
    const SparseRows sparse = slab.page.sparse;
    const Gradient* gradients = pair_.gradients + slab.first;
    for (Index i = 0, first = run.count; i < rows.size(); ++i) {
      const SparseRow<Entry> row = sparse.row<Entry>(rows[i]);
      run.symbols[first + i] = reinterpret_cast<const Symbol*>(row.entries);
      run.entries[first + i] = row.stride;
      run.gradients[first + i] = gradients + rows[i];
    }
  }

  const std::vector<Slab>& slabs_;
  Index slab_;
  Index end_slab_;
  const Router& router_;
  const Siblings& pair_;
  Index first_byte_;
  Index done_ = 0;
};

// The threads' partial histograms take at most an eighth of the room, unless they are small.
Index partial_cells_for(const SampledTable& table, int layers, Context& context) {
  constexpr Index kMostCells = Index{1} << 19;
  const Index share =
      context.budget().room(Side::kHost) / 8 / context.team().size() / Index{sizeof(GradientSum)};
  const Index cells = std::clamp(share, kCachedCells, kMostCells) / layers;
  return lesser(table.most_cells(), cells / kBandFeatures * kBandFeatures);
}

}  // namespace

SplitFinder::SplitFinder(const TrainingJob& job, const SampledTable& table, const Router& router,
                         Context& context)
    : team_(context.team()),
      comm_(context.comm()),
      kernels_(kernels_for(context.instructions())),
      table_(table),
      router_(router),
      rows_(job.rows),
      targets_(targets_of(job)),
      layers_{targets_, job.loss.family == Family::kGaussian},
      window_slabs_(slabs()),
      partial_cells_(partial_cells_for(table, layers_.count(), context)),
      partial_(context.budget(), Place::kHeap, team_.size() * partial_cells_ * layers_.count()) {
  if (!table.on_disk()) return;
  const Index bytes =
      rows_ * table.slabs().front().page.row_stride + table.entries() * table.format().entry_bytes;
  window_slabs_ = divide_up(slabs(), greater<Index>(divide_up(bytes, kWindowBytes), 1));
}

void SplitFinder::fill(Span<Siblings> pairs, bool searches) {
  if (rows_ == 0) {
    for (const Siblings& pair : pairs) {
      std::fill_n(pair.built.histogram, targets_ * table_.layout().cells, GradientSum{});
    }
  }
  if (pairs.empty() || rows_ == 0) return;
  searches_ = searches;
  const Index steps = plan(pairs);
  const bool windowed = window_slabs_ < slabs();
  const auto prefetch = [&](Index first) {
    prefetch_rows(table_.slabs(), first, first + window_slabs_);
  };
  if (windowed) prefetch(0);
  for (Index first = 0; first < slabs(); first += window_slabs_) {
    // The first task keeps the disk busy with the next window.
    team_.run(std::ssize(tasks_) + (windowed ? 1 : 0), steps, [&](Index index, int worker) {
      if (windowed && index-- == 0) return prefetch(first + window_slabs_);
      Task task = tasks_[index];
      task.first_slab += first;
      task.end_slab = lesser(task.end_slab + first, slabs());
      run(task, worker);
      if (worker == 0) comm_.progress();  // of the histograms that were built before
    });
  }
}

void SplitFinder::search(Span<Siblings> pairs, Index first_band, Index end_band) {
  const Index count = end_band - first_band;
  if (count == 0) return;
  const Index parts = lesser(count, divide_up(team_.size() * kTasksAThread, pairs.size()));
  const Index steps = pairs.size() * targets_ * cells_of(bands(first_band, count)) * 5 / 2;
  team_.run(pairs.size() * parts, steps, [&](Index task, int) {
    const auto start_of = [&](Index part) { return first_band + count * part / parts; };
    finish_bands(pairs[task / parts], start_of(task % parts), start_of(task % parts + 1), false,
                 true);
  });
}

GradientSum SplitFinder::left_of(const Search& search, int target) const {
  if (target == 0) return search.best.left;
  return left_sum(cells(search, search.best.choice.feature / kBandFeatures, 1), target,
                  search.best);
}

BandCells SplitFinder::cells(const Search& search, Index first_band, Index count) const {
  const Span<const Band> span = bands(first_band, count);
  return {span, search.histogram + span[0].start, table_.layout().cells};
}

// How many of the bands in [first, end) can be taken together; at least one.
Index SplitFinder::bands_within(Index first, Index end, Index most_cells) const {
  const RowFormat& format = table_.format();
  return 1 + partition_point(static_cast<int>(end - first - 1), [&](Index more) {
           if (cells_of(bands(first, more + 2)) > most_cells) return false;
           if (format.is_sparse()) return true;
           const BandBytes last = format.bands[first + more + 1];
           return last.first + last.bits - format.bands[first].first <= RowRun::kMostBytes;
         });
}

// The rough cost of adding some rows to some bands, and of scanning them.
Index SplitFinder::steps_for(Index rows, Index first_band, Index count) const {
  const Index size = cells_of(bands(first_band, count));
  const Index a_row = table_.format().is_sparse()
                          ? 8 + 2 * table_.entries() / rows_ * size / table_.layout().cells
                          : count * kBandFeatures;
  return targets_ * (rows * a_row + size * 5 / 2 + count * 64);
}

// Cuts a window's work into tasks of similar size, longest first, and returns its total.
Index SplitFinder::plan(Span<Siblings> pairs) {
  const Index windows = divide_up(slabs(), window_slabs_);
  Index steps = 0;
  for (const Siblings& pair : pairs) {
    steps += steps_for(pair.rows / windows, 0, table_.layout().used_bands);
  }
  // Even a lone thread takes bounded tasks, because it looks for an interrupt between them.
  constexpr Index kMostStepsATask = Index{1} << 27;
  const Index share = team_.size() > 1 ? divide_up(steps, team_.size() * kTasksAThread) : steps;
  pieces_.clear();
  tasks_.clear();
  for (Siblings& pair : pairs)
    plan_pair(pair, std::clamp<Index>(share, 1, kMostStepsATask), windows);
  std::ranges::stable_sort(tasks_, [](const Task& a, const Task& b) { return a.steps > b.steps; });
  return steps;
}

// Each piece of a sparse node searches all its rows, so a node with many rows has few pieces.
void SplitFinder::plan_pair(Siblings& pair, Index grain, Index windows) {
  const bool sparse = table_.format().is_sparse();
  const Index rows = pair.rows / windows;
  const Index most_cells = sparse ? greater(kCachedCells, rows * 32) : partial_cells_;
  const Index all = table_.layout().used_bands;
  for (Index first = 0, end = 0; first < all; first = end) {
    end = first + bands_within(first, all, most_cells);
    const Index size = cells_of(bands(first, end - first));
    const Index wanted = divide_up(steps_for(rows, first, end - first), grain);
    const Index rows_a_task = sparse ? greater(kLeastRowsATask, size / 8) : kLeastRowsATask;
    const Index parts = size > partial_cells_ ? 1
                                              : std::clamp<Index>(rows / rows_a_task, 1,
                                                                  lesser(wanted, window_slabs_));
    const Index cuts = lesser(wanted, sparse ? team_.size() : wanted) / parts;
    const Index width = sparse ? divide_up(end - first, greater<Index>(cuts, 1))
                               : greater<Index>((end - first) / cuts, 1);
    for (Index band = first; band < end; band += width) {
      Piece& piece = pieces_.emplace_back(&pair, band, lesser(width, end - band), parts, windows);
      for (Index part = 0; part < parts; ++part) {
        tasks_.push_back({&piece, window_slabs_ * part / parts, window_slabs_ * (part + 1) / parts,
                          steps_for(rows / parts, band, piece.bands)});
      }
    }
  }
}

void SplitFinder::run(const Task& task, int worker) {
  Piece& piece = *task.piece;
  const BandCells sums = cells(piece.pair->built, piece.first_band, piece.bands);
  if (piece.tasks_a_window == 1) {
    add_rows(task, sums, piece.finished == 0);
    if (++piece.finished < piece.tasks) return;
  } else {
    const Index size = cells_of(sums.bands);
    const BandCells partial{sums.bands, &partial_[worker * partial_cells_ * layers_.count()], size};
    add_rows(task, partial, true);
    const std::lock_guard lock(piece.mutex);
    for (int layer = 0; layer < layers_.count(); ++layer) {
      if (piece.finished == 0) {
        std::copy_n(partial.of(layer), size, sums.of(layer));
      } else {
        kernels_.add(sums.of(layer), partial.of(layer), size);
      }
    }
    if (++piece.finished < piece.tasks) return;
  }
  finish_bands(*piece.pair, piece.first_band, piece.first_band + piece.bands, true, searches_);
}

void SplitFinder::add_rows(const Task& task, const BandCells& sums, bool from_zero) const {
  const Piece& piece = *task.piece;
  const RowFormat& format = table_.format();
  const BandBytes* bytes = format.is_sparse() ? nullptr : &format.bands[piece.first_band];
  const Addition addition{sums, layers_, piece.pair->rule, rows_, bytes, format.entry_bytes};
  const auto add = format.is_sparse() ? kernels_.add_sparse : kernels_.add_dense;
  RowLister lister(table_.slabs(), task.first_slab, task.end_slab, router_, *piece.pair,
                   bytes != nullptr ? bytes->first : 0);
  std::array<RowRun, 2> runs;
  lister.fill(runs[0]);
  for (int i = 0; i < runs[0].count; ++i) __builtin_prefetch(runs[0].symbols[i], 0, 2);
  for (int layer = 0; from_zero && layer < layers_.count(); ++layer) {
    std::memset(sums.of(layer), 0, cells_of(sums.bands) * sizeof(GradientSum));
  }
  for (size_t now = 0; runs[now].count > 0; now ^= 1) {
    lister.fill(runs[now ^ 1]);
    add(runs[now], runs[now ^ 1], addition);
  }
}

void SplitFinder::finish_bands(Siblings& pair, Index first, Index end, bool unpairs,
                               bool searches) {
  for (Index count = 0; first < end; first += count) {
    count = bands_within(first, end, kCachedCells / targets_);
    if (unpairs) kernels_.unpair(cells(pair.built, first, count), layers_);
    if (searches) search_bands(pair, first, count);
  }
}

void SplitFinder::search_bands(Siblings& pair, Index first, Index count) {
  const RowFormat& format = table_.format();
  const BandCells built = cells(pair.built, first, count);
  const BandCells derived = pair.derived.wanted ? cells(pair.derived, first, count) : built;
  const auto scan = [&](Search& search, const BandCells& own) {
    const Split split = best_split(own, derived, first, search.mask, pair.rule, search.totals,
                                   search.monotony, kernels_);
    const std::lock_guard lock(result_mutex_);
    if (split.choice.beats(search.best.choice)) search.best = split;
  };
  for (int t = 0; format.is_sparse() && t < targets_; ++t) {
    for (Index b = 0; b < count; ++b) {
      kernels_.restore(built.of(t, b), built.bands[b], &format.omitted[(first + b) * kBandFeatures],
                       pair.built.totals[t]);
    }
  }
  if (pair.built.wanted) scan(pair.built, built);
  if (!pair.derived.wanted) return;
  for (int t = 0; t < targets_; ++t)
    kernels_.subtract(derived.of(t), built.of(t), cells_of(built.bands));
  scan(pair.derived, derived);
}

}  // namespace ell::cpu
