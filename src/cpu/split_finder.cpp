#include "cpu/split_finder.h"

#include "cpu/best_split.h"
#include "memory/file.h"

namespace ell::cpu {
namespace {

constexpr Index kBandsALine = RowRun::kMostSymbols / kBandFeatures;
constexpr Index kMostPieceCells = kBandsALine * kBandFeatures * kSymbols;
constexpr Index kWindowBytes = Index{256} << 20;
constexpr Index kTasksAThread = 6;
constexpr Index kScanCostInRows = 600;
// With fewer rows a task, adding up the tasks' histograms costs too much: cut by bands instead.
constexpr Index kLeastRowsATask = 8192;

// Walks a node's rows through a range of slabs.
class RowLister {
 public:
  RowLister(const std::vector<Slab>& slabs, Index first_slab, Index end_slab,
            const FrontierRows& rows, int place)
      : slabs_(slabs), slab_(first_slab), end_slab_(end_slab), rows_(rows), place_(place) {}

  void fill(RowRun& run, Index first_feature, const Gradient* all_gradients) {
    int count = 0;
    while (slab_ < end_slab_ && count < RowRun::kRows) {
      const Slab& slab = slabs_[slab_];
      const RowRange range = rows_.at(slab_, place_);
      const int taken = lesser(range.size() - done_, RowRun::kRows - count);
      const std::uint16_t* order = slab.order + range.begin + done_;
      const Symbol* symbols = slab.page.by_row + first_feature;
      const Gradient* gradients = all_gradients + slab.first;
      const auto stride = static_cast<std::uint32_t>(slab.page.row_stride);
      for (int i = 0; i < taken; ++i) {
        run.symbols[count + i] = symbols + std::uint64_t{order[i]} * stride;
        run.gradients[count + i] = gradients + order[i];
      }
      count += taken;
      done_ += taken;
      if (done_ == range.size()) ++slab_, done_ = 0;
    }
    run.count = count;
  }

 private:
  const std::vector<Slab>& slabs_;
  Index slab_;
  Index end_slab_;
  const FrontierRows& rows_;
  int place_;
  int done_ = 0;
};

}  // namespace

SplitFinder::SplitFinder(const std::vector<Feature>& features, const RowState& rows,
                         Context& context)
    : team_(context.team()),
      kernels_(kernels_for(context.instructions())),
      slabs_(rows.slabs()),
      layout_(features),
      budget_(context.budget()),
      window_slabs_(static_cast<Index>(slabs_.size())) {
  const PageView& slab = slabs_.front().page;
  if (rows.on_disk())
    window_slabs_ = lesser(window_slabs_, divide_up(kWindowBytes, slab.rows * slab.row_stride));
}

Index SplitFinder::partial_bytes() const {
  return team_.size() * lesser(layout_.cells, kMostPieceCells) *
         static_cast<Index>(sizeof(GradientSum));
}

void SplitFinder::reserve(int slots) {
  budget_.require(Side::kHost, slots * histogram_bytes() + partial_bytes());
  slots_.reserve(budget_, Place::kHeap, slots * layout_.cells);
  partial_.reserve(budget_, Place::kHeap, team_.size() * lesser(layout_.cells, kMostPieceCells));
}

void SplitFinder::find(std::vector<Siblings>& pairs, const FrontierRows& rows,
                       const Gradient* gradients, const SplitRule& rule) {
  const Index steps = plan(pairs);
  const auto slabs = static_cast<Index>(slabs_.size());
  const bool windowed = window_slabs_ < slabs;
  if (windowed && !pairs.empty()) prefetch_rows(0);
  for (Index first = 0; first < slabs && !pairs.empty(); first += window_slabs_) {
    // The first task keeps the disk busy with the next window.
    team_.run(static_cast<Index>(tasks_.size()) + (windowed ? 1 : 0), steps,
              [&](Index index, int worker) {
                if (windowed && index-- == 0) return prefetch_rows(first + window_slabs_);
                Task task = tasks_[index];
                task.first_slab += first;
                task.end_slab = lesser(task.end_slab + first, slabs);
                run(task, worker, rows, gradients, rule);
              });
  }
}

void SplitFinder::prefetch_rows(Index first_slab) const {
  const Index end = lesser(first_slab + window_slabs_, static_cast<Index>(slabs_.size()));
  for_each_mapped_run(slabs_, first_slab, end, [](const PageView& rows) {
    prefetch_mapped(rows.by_row, rows.rows * rows.row_stride);
  });
}

void SplitFinder::run(const Task& task, int worker, const FrontierRows& rows,
                      const Gradient* gradients, const SplitRule& rule) {
  Piece& piece = *task.piece;
  GradientSum* cells = histogram(*piece.pair->built) + piece.start();
  if (piece.tasks_a_window == 1) {
    add_rows(task, rows, gradients, rule.quantiser(), cells, piece.finished == 0);
    if (++piece.finished < piece.tasks) return;
  } else {
    GradientSum* partial = &partial_[worker * (partial_.size() / team_.size())];
    add_rows(task, rows, gradients, rule.quantiser(), partial, true);
    const std::lock_guard lock(piece.mutex);
    if (piece.finished == 0) {
      std::copy_n(partial, piece.cells(), cells);
    } else {
      kernels_.add(cells, partial, piece.cells());
    }
    if (++piece.finished < piece.tasks) return;
  }
  scan(piece, rule);
}

// Cuts a window's work into tasks of similar size, longest first, and returns its total.
Index SplitFinder::plan(std::vector<Siblings>& pairs) {
  const Index slabs = window_slabs_;
  const Index windows = divide_up(static_cast<Index>(slabs_.size()), slabs);
  const auto steps_a_band = [=](Index rows) {
    return (rows / windows + kScanCostInRows) * kBandFeatures;
  };
  Index steps = 0;
  for (const Siblings& pair : pairs) steps += steps_a_band(pair.rows) * layout_.used_bands;
  // Even a lone thread takes bounded tasks, because it looks for an interrupt between them.
  constexpr Index kMostStepsATask = Index{1} << 27;
  const Index share = team_.size() > 1 ? divide_up(steps, team_.size() * kTasksAThread) : steps;
  const Index grain = std::clamp<Index>(share, 1, kMostStepsATask);
  pieces_.clear();
  tasks_.clear();
  for (Siblings& pair : pairs) {
    const Index line = lesser(kBandsALine, layout_.used_bands);
    const Index wanted = divide_up(steps_a_band(pair.rows) * line, grain);
    const Index parts =
        std::clamp<Index>(pair.rows / windows / kLeastRowsATask, 1, lesser(wanted, slabs));
    const Index width = greater<Index>(line / (wanted / parts), 1);
    for (Index band = 0; band < layout_.used_bands; band += width) {
      const Span<const Band> bands(&layout_.bands[band], lesser(width, layout_.used_bands - band));
      Piece& piece = pieces_.emplace_back(&pair, band, bands, parts, windows);
      for (Index part = 0; part < parts; ++part) {
        tasks_.push_back({&piece, slabs * part / parts, slabs * (part + 1) / parts,
                          steps_a_band(pair.rows / parts) * bands.size()});
      }
    }
  }
  std::stable_sort(tasks_.begin(), tasks_.end(),
                   [](const Task& a, const Task& b) { return a.steps > b.steps; });
  return steps;
}

void SplitFinder::add_rows(const Task& task, const FrontierRows& rows, const Gradient* gradients,
                           Quantiser quantiser, GradientSum* cells, bool from_zero) const {
  const Piece& piece = *task.piece;
  const Index first_feature = piece.first_band * kBandFeatures;
  RowLister lister(slabs_, task.first_slab, task.end_slab, rows, piece.pair->place);
  std::array<RowRun, 2> runs;
  lister.fill(runs[0], first_feature, gradients);
  for (int i = 0; i < runs[0].count; ++i) __builtin_prefetch(runs[0].symbols[i], 0, 2);
  if (from_zero) std::fill_n(cells, piece.cells(), GradientSum{});
  for (size_t now = 0; runs[now].count > 0; now ^= 1) {
    lister.fill(runs[now ^ 1], first_feature, gradients);
    kernels_.accumulate(runs[now], runs[now ^ 1], quantiser, piece.bands, cells);
  }
}

void SplitFinder::scan(const Piece& piece, const SplitRule& rule) {
  Siblings& pair = *piece.pair;
  const auto search = [&](const Node& node, GradientSum total, Split& best) {
    const Split split =
        best_split(histogram(node), piece.bands, piece.first_band, rule, kernels_, total);
    const std::lock_guard lock(result_mutex_);
    if (split.choice.beats(best.choice)) best = split;
  };
  if (pair.derived == nullptr) {
    const GradientSum total = histogram_total(histogram(*pair.built), piece.bands[0]);
    if (piece.first_band == 0) pair.built->sum = total;
    return search(*pair.built, total, pair.built_split);
  }
  search(*pair.built, pair.built->sum, pair.built_split);
  kernels_.subtract(histogram(*pair.derived) + piece.start(),
                    histogram(*pair.built) + piece.start(), piece.cells());
  search(*pair.derived, pair.derived->sum, pair.derived_split);
}

}  // namespace ell::cpu
