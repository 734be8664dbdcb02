// The sketch on the GPU: a block of threads takes one column through each step.
#include <cub/block/block_merge_sort.cuh>
#include <cub/block/block_scan.cuh>

#include "cuda/backend.h"
#include "cuda/launch.cuh"
#include "data/column_packer.h"
#include "memory/staging.h"

namespace ell::cuda {
namespace {

constexpr int kThreads = 512;
constexpr int kItems = 8;
constexpr int kTile = kThreads * kItems;

struct Header {
  int count;
  double zero_weight;
};

// One summary for each column.
struct SummariesView {
  SummaryEntry* entries;
  Header* headers;
  int capacity;

  __device__ SummaryEntry* mine() const { return entries + Index{capacity} * blockIdx.x; }
};

// A column's working space, and then its sorted block.
template <bool kWeighted>
struct SortScratch {
  double tile_values[kBlockRows];
  double values[kBlockRows];
  double tile_weights[kWeighted ? kBlockRows : 1];
  double running_weight[kWeighted ? kBlockRows : 1];
  int ends[kBlockRows];
  Header runs;
};

// Calls `emit(i, rank)` for each i in [0, count) that is wanted, and returns how many are.
template <class Wanted, class Emit>
__device__ int compact(int count, Wanted wanted, Emit emit) {
  using Scan = cub::BlockScan<int, kThreads, cub::BLOCK_SCAN_WARP_SCANS>;
  __shared__ typename Scan::TempStorage storage;
  int total = 0;
  for (int first = 0; first < count; first += kThreads) {
    const int i = first + threadIdx.x;
    const int flag = i < count && wanted(i) ? 1 : 0;
    int rank = 0;
    int flagged = 0;
    Scan(storage).ExclusiveSum(flag, rank, flagged);
    if (flag != 0) emit(i, total + rank);
    total += flagged;
    __syncthreads();
  }
  return total;
}

template <class Source>
__device__ int prune(const Source& source, int size, SummaryEntry* out) {
  const Marks marks = choose_marks(source, size, [&](Marks tried) {
    int kept = 0;
    for (int i = threadIdx.x; i < round_up(source.count, kThreads); i += kThreads) {
      kept += __syncthreads_count(i < source.count && tried.keep(source, i));
    }
    return kept;
  });
  return compact(
      source.count, [&](int i) { return marks.keep(source, i); },
      [&](int i, int rank) { out[rank] = source.entry(i); });
}

// Sorts each tile, with the values that are not ranked as weightless infinities. Returns how many
// are ranked.
template <bool kWeighted>
__device__ int sort_tiles(const double* values, const double* weights, int rows,
                          SortScratch<kWeighted>& scratch, double& zero_weight) {
  using Payload = std::conditional_t<kWeighted, double, cub::NullType>;
  using Sort = cub::BlockMergeSort<double, kThreads, kItems, Payload>;
  __shared__ typename Sort::TempStorage storage;
  const auto less = [](double a, double b) { return a < b; };
  int ranked = 0;
  for (int first = 0; first < rows; first += kTile) {
    double keys[kItems];
    [[maybe_unused]] double payloads[kItems];
#pragma unroll
    for (int item = 0; item < kItems; ++item) {
      const int row = first + item * kThreads + threadIdx.x;
      const double value = row < rows ? values[row] : kMissing;
      const double weight = kWeighted && row < rows ? weights[row] : 1;
      zero_weight += value == 0 ? weight : 0;
      keys[item] = is_ranked(value) ? value : kInfinity;
      payloads[item] = is_ranked(value) ? weight : 0;
      ranked += __syncthreads_count(is_ranked(value));
    }
    if constexpr (kWeighted) {
      Sort(storage).Sort(keys, payloads, less);
    } else {
      Sort(storage).Sort(keys, less);
    }
#pragma unroll
    for (int item = 0; item < kItems; ++item) {
      scratch.tile_values[first + threadIdx.x * kItems + item] = keys[item];
      if (kWeighted) scratch.tile_weights[first + threadIdx.x * kItems + item] = payloads[item];
    }
  }
  __syncthreads();
  return ranked;
}

// A value's place is the number of values before it in each tile; ties go by tile.
template <bool kWeighted>
__device__ void merge_tiles(int tiles, SortScratch<kWeighted>& scratch) {
  for (int i = threadIdx.x; i < tiles * kTile; i += kThreads) {
    const double value = scratch.tile_values[i];
    int place = i % kTile;
    for (int tile = 0; tile < tiles; ++tile) {
      if (tile == i / kTile) continue;
      const double* others = scratch.tile_values + tile * kTile;
      place += partition_point(
          kTile, [&](int j) { return tile < i / kTile ? others[j] <= value : others[j] < value; });
    }
    scratch.values[place] = value;
    if (kWeighted) scratch.running_weight[place] = scratch.tile_weights[i];
  }
  __syncthreads();
}

// A block's weights sum exactly, so the order of these scans does not matter.
using WeightScan = cub::BlockScan<double, kThreads, cub::BLOCK_SCAN_WARP_SCANS>;

static __device__ double accumulate_weights(double* weights, int count,
                                            WeightScan::TempStorage& storage) {
  double total = 0;
  for (int i = threadIdx.x; i < count; i += kThreads) {
    double through = 0;
    double added = 0;
    WeightScan(storage).InclusiveSum(weights[i], through, added);
    weights[i] = total + through;
    total += added;
    __syncthreads();
  }
  return total;
}

template <bool kWeighted>
__global__ __launch_bounds__(kThreads) void sort_block(const double* columns, const double* weights,
                                                       int rows,
                                                       SortScratch<kWeighted>* all_scratch) {
  __shared__ WeightScan::TempStorage storage;
  SortScratch<kWeighted>& scratch = all_scratch[blockIdx.x];
  double my_zeros = 0;
  const int ranked =
      sort_tiles<kWeighted>(columns + Index{rows} * blockIdx.x, weights, rows, scratch, my_zeros);
  const auto tiles = static_cast<int>(divide_up(rows, kTile));
  merge_tiles<kWeighted>(tiles, scratch);
  if (kWeighted) {
    // Infinite values tie with the unranked ones, and their weight may lie among those.
    const double total = accumulate_weights(scratch.running_weight, tiles * kTile, storage);
    if (threadIdx.x == 0 && ranked > 0) scratch.running_weight[ranked - 1] = total;
  }
  double zero_weight = 0;
  WeightScan(storage).InclusiveSum(my_zeros, my_zeros, zero_weight);
  const int runs = compact(
      ranked, [&](int i) { return i + 1 == ranked || scratch.values[i] < scratch.values[i + 1]; },
      [&](int i, int rank) { scratch.ends[rank] = i; });
  if (threadIdx.x == 0) scratch.runs = {runs, zero_weight};
}

template <bool kWeighted>
__global__ __launch_bounds__(kThreads) void prune_block(const SortScratch<kWeighted>* all_sorted,
                                                        SummariesView out) {
  const SortScratch<kWeighted>& sorted = all_sorted[blockIdx.x];
  const SortedRuns runs{sorted.values, kWeighted ? sorted.running_weight : nullptr, sorted.ends,
                        sorted.runs.count};
  const int count = prune(runs, out.capacity, out.mine());
  if (threadIdx.x == 0) out.headers[blockIdx.x] = {count, sorted.runs.zero_weight};
}

// Writes each of `own`'s entries at its place in the merge. Equal values give equal neighbours.
static __device__ void place_entries(Entries own, Entries other, bool own_first,
                                     SummaryEntry* merged) {
  for (int i = threadIdx.x; i < own.count; i += kThreads) {
    const double value = own.data[i].value;
    const int less =
        partition_point(other.count, [&](int j) { return other.data[j].value < value; });
    const int through = less + (less < other.count && other.data[less].value == value ? 1 : 0);
    merged[i + (own_first ? less : through)] =
        merged_entry(value, own, i, i + 1, other, less, through);
  }
}

// `scratch` has four times the output's capacity for each column.
__global__ __launch_bounds__(kThreads) void merge(SummariesView older, SummariesView newer,
                                                  SummaryEntry* scratch, SummariesView out) {
  const Header a = older.headers[blockIdx.x];
  const Header b = newer.headers[blockIdx.x];
  SummaryEntry* merged = scratch + Index{4} * out.capacity * blockIdx.x;
  SummaryEntry* distinct = merged + 2 * out.capacity;
  place_entries({older.mine(), a.count}, {newer.mine(), b.count}, true, merged);
  place_entries({newer.mine(), b.count}, {older.mine(), a.count}, false, merged);
  __syncthreads();
  const int values = compact(
      a.count + b.count, [&](int i) { return i == 0 || merged[i - 1].value < merged[i].value; },
      [&](int i, int rank) { distinct[rank] = merged[i]; });
  const int count = prune(Entries{distinct, values}, out.capacity, out.mine());
  if (threadIdx.x == 0) out.headers[blockIdx.x] = {count, a.zero_weight + b.zero_weight};
}

struct Summaries {
  Array<SummaryEntry> entries;
  Array<Header> headers;
  int capacity = 0;

  void prepare(const Budget& budget, Index columns, int size) {
    // Rounded up, because freeing device memory stalls the whole pipeline.
    entries.reserve(budget, Place::kDevice, columns * round_up(size, 2 * summary_size(0)));
    headers.reserve(budget, Place::kDevice, columns);
    capacity = size;
  }

  SummariesView from(Index column) const {
    return {entries.data() + column * capacity, headers.data() + column, capacity};
  }
};

// Where some columns of a block arrive and are sorted.
struct Dock {
  Array<char> room;
  gpu::Stream stream;
};

Index columns_at_once(const Budget& budget) {
  return divide_up(Staging::lane_bytes(budget), kBlockRows * sizeof(double));
}

class GpuSummariser final : public Summariser {
 public:
  explicit GpuSummariser(const Budget& budget)
      : budget_(budget), at_once_(columns_at_once(budget)), staging_(budget) {}

  void push(const Block& block, const std::vector<int>& merge_sizes, Context& context) override {
    columns_ = block.columns.size();
    stack_.resize(greater(stack_.size(), height_ + 1));
    Summaries& top = stack_[height_++];
    top.prepare(budget_, columns_, summary_size(0));
    for (Index first = 0; first < columns_; first += at_once_) {
      if (block.weights != nullptr) {
        summarise<true>(block, first, top, context.team());
      } else {
        summarise<false>(block, first, top, context.team());
      }
    }
    merge_top(merge_sizes);
  }

  std::vector<Summary> pop(const std::vector<int>& merge_sizes, Context&) override {
    merge_top(merge_sizes);
    const Summaries& top = stack_[--height_];
    std::vector<Header> headers(columns_);
    std::vector<SummaryEntry> entries(columns_ * top.capacity);
    stream_->copy(headers.data(), top.headers.data(), columns_ * sizeof(Header));
    stream_->copy(entries.data(), top.entries.data(), entries.size() * sizeof(SummaryEntry));
    stream_->wait();
    std::vector<Summary> summaries;
    for (Index column = 0; column < columns_; ++column) {
      const SummaryEntry* first = &entries[column * top.capacity];
      summaries.push_back({{first, first + headers[column].count}, headers[column].zero_weight});
    }
    return summaries;
  }

 private:
  // The copy and the sort overlap other docks' work; whatever touches the stack goes in order.
  template <bool kWeighted>
  void summarise(const Block& block, Index first, const Summaries& out, Team& team) {
    const Index count = lesser(at_once_, columns_ - first);
    const Index vectors = count + (kWeighted ? 1 : 0);
    const Index bytes = vectors * block.rows * sizeof(double);
    Dock& dock = docks_[turn_++ % docks_.size()];
    dock.room.reserve(budget_, Place::kDevice, bytes + count * sizeof(SortScratch<kWeighted>));
    auto* sent = reinterpret_cast<double*>(dock.room.data());
    double* weights = sent + count * block.rows;
    staging_.upload(pack_columns({&block.columns[first], count}, block.first, block.rows), sent,
                    dock.stream, team);
    if (kWeighted) {
      staging_.upload({block.weights, block.rows * Index{8}}, Place::kHeap, weights, dock.stream,
                      team);
    }
    auto* scratch = reinterpret_cast<SortScratch<kWeighted>*>(dock.room.data() + bytes);
    const Grid grid{blocks_for(count, 1), kThreads};
    launch(sort_block<kWeighted>, grid, dock.stream, sent, weights, block.rows, scratch);
    if (stream_ != nullptr) dock.stream.follow(*stream_);
    stream_ = &dock.stream;
    launch(prune_block<kWeighted>, grid, dock.stream, scratch, out.from(first));
  }

  void merge_top(const std::vector<int>& sizes) {
    for (const int size : sizes) {
      const Summaries& newer = stack_[--height_];
      Summaries& older = stack_[height_ - 1];
      spare_.prepare(budget_, columns_, size);
      merging_.reserve(budget_, Place::kDevice,
                       lesser(columns_, at_once_) * 4 * round_up(size, 2 * summary_size(0)));
      for (Index first = 0; first < columns_; first += at_once_) {
        launch(merge, {blocks_for(lesser(at_once_, columns_ - first), 1), kThreads}, *stream_,
               older.from(first), newer.from(first), merging_.data(), spare_.from(first));
      }
      std::swap(older, spare_);
    }
  }

  Budget budget_;
  Index at_once_;
  Index columns_ = 0;
  std::vector<Summaries> stack_;
  size_t height_ = 0;
  Summaries spare_;
  Array<SummaryEntry> merging_;
  Staging staging_;
  std::array<Dock, 3> docks_;
  size_t turn_ = 0;
  const gpu::Stream* stream_ = nullptr;  // the dock that has the latest kernels
};

}  // namespace

bool can_summarise(Index columns, const Budget& budget) {
  // Bounds on a stack for 2^33 rows, on the docks' and the merge's scratch, and on rounding.
  constexpr Index kMebibyte = Index{1} << 20;
  const Index bytes = (3 * columns + 3 * lesser(columns, columns_at_once(budget)) + 56) * kMebibyte;
  return bytes <= budget.room(Side::kDevice);
}

std::unique_ptr<Summariser> make_summariser(Context& context) {
  return std::make_unique<GpuSummariser>(context.budget());
}

}  // namespace ell::cuda
