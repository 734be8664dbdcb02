#include "cuda/conveyor.h"

#include <algorithm>
#include <utility>

#include "data/column_packer.h"

namespace ell::cuda {
namespace {

constexpr Index kMostChunkBytes = Index{256} << 20;
constexpr Index kAlignment = 256;

// A chunk's input on the host.
class Load {
 public:
  Load(Span<const Column> columns, Index first, Index rows) : directory_(columns.size()) {
    parcel_.add(directory_.data(), columns.size());
    for (Index j = 0; j < columns.size(); ++j) {
      if (!columns[j].is_sparse()) {
        directory_[j] = {parcel_.add(pack_columns({&columns[j], 1}, first, rows)), 0, -1};
        continue;
      }
      const SparseEntries entries = columns[j].entries(first, rows);
      directory_[j] = {parcel_.add(entries.values, entries.count),
                       parcel_.add(entries.rows, entries.count), entries.count};
    }
  }

  const Parcel& parcel() const { return parcel_; }

 private:
  std::vector<SentColumn> directory_;
  Parcel parcel_;
};

// The threads share the faults of a result's first touch, while the card is busy.
void touch_pages(char* out, Index bytes, Team& team) {
  constexpr Index kPiece = Index{2} << 20;
  constexpr Index kPage = 4096;
  team.run(divide_up(bytes, kPiece), bytes, [&](Index piece, int) {
    for (Index at = piece * kPiece; at < lesser((piece + 1) * kPiece, bytes); at += kPage) {
      out[at] = 0;
    }
  });
}

}  // namespace

// Asking what is free is dear, and needless if the depot has the room.
Index Conveyor::rows_of_a_chunk(const Plan& plan, Index input_bytes, const Depot& depot) const {
  const Index bytes_a_row =
      input_bytes / plan.rows + plan.work_bytes_a_row + plan.result_columns * plan.value_bytes;
  const Index bytes = plan.rows * bytes_a_row <= depot.on_card.size() - stock_.bytes()
                          ? kMostChunkBytes
                          : lesser(kMostChunkBytes, context_.budget().room(Side::kDevice) / 4);
  const Index most = std::clamp<Index>(bytes / bytes_a_row, 1, plan.most_rows);
  return divide_up(plan.rows, divide_up(plan.rows, most));
}

void Conveyor::run(const Plan& plan, void* out, const std::function<void(Chunk)>& enqueue) {
  if (plan.rows == 0 || plan.result_columns == 0) return;
  Depot::Shelf depot = std::move(shelf_);
  if (!depot || depot->device != context_.device()) {
    depot = std::make_unique<Depot>(context_.device());
  }
  convey(*depot, plan, static_cast<char*>(out), enqueue);
  if (depot->on_card.size() > Depot::kMostCardBytes) depot->on_card = {};
  shelf_ = std::move(depot);
}

// The stock comes first among the `bytes`.
void Conveyor::lay_out(Depot& depot, Index bytes) {
  if (bytes > depot.on_card.size()) depot.stock = Depot::kNoStock;
  depot.on_card.reserve(context_.budget(), Place::kDevice, bytes);
  if (std::exchange(depot.stock, stock_name_) != stock_name_ || stock_name_ == Depot::kNoStock) {
    depot.staging.upload(stock_.packer(), depot.on_card.data(), depot.streams.front(),
                         context_.team());
  }
  for (const auto& arrive : arrivals_) arrive(depot.on_card.data());
}

void Conveyor::convey(Depot& depot, const Plan& plan, char* out,
                      const std::function<void(Chunk)>& enqueue) {
  const Load whole(columns_, 0, plan.rows);
  const Index step = rows_of_a_chunk(plan, whole.parcel().bytes(), depot);
  const auto rows_from = [&](Index first) { return lesser(step, plan.rows - first); };
  const auto with_load = [&](Index first, auto use) {
    use(step == plan.rows ? whole.parcel() : Load(columns_, first, rows_from(first)).parcel());
  };
  Index input_bytes = 0;
  for (Index first = 0; first < plan.rows; first += step) {
    with_load(first, [&](const Parcel& load) { input_bytes = greater(input_bytes, load.bytes()); });
  }
  const Index result_bytes_a_row = plan.result_columns * plan.value_bytes;
  const Index stock_bytes = round_up(stock_.bytes(), kAlignment);
  const Index work = round_up(input_bytes, kAlignment);
  const Index results =
      work + round_up(plan.shared_work_bytes + step * plan.work_bytes_a_row, kAlignment);
  const Index dock_bytes = results + round_up(step * result_bytes_a_row, kAlignment);
  const Index docks = step < plan.rows ? 2 : 1;
  lay_out(depot, stock_bytes + docks * dock_bytes);
  if (docks > 1) depot.streams.back().follow(depot.streams.front());

  const auto dock_of = [&](Index first) {
    return &depot.on_card[stock_bytes + first / step % 2 * dock_bytes];
  };
  const auto chunk_at = [&](Index first) -> Chunk {
    char* dock = dock_of(first);
    return {{dock, first, static_cast<int>(rows_from(first))},
            dock + work,
            dock + results,
            depot.streams[first / step % 2]};
  };
  const auto send = [&](Index first) {
    const Chunk chunk = chunk_at(first);
    with_load(first, [&](const Parcel& load) {
      depot.staging.upload(load.packer(), dock_of(first), chunk.stream, context_.team());
    });
    enqueue(chunk);
  };
  send(0);
  touch_pages(out, plan.rows * result_bytes_a_row, context_.team());
  for (Index first = 0; first < plan.rows; first += step) {
    if (first + step < plan.rows) send(first + step);
    collect(depot, chunk_at(first), plan, out);
  }
}

void Conveyor::collect(Depot& depot, const Chunk& chunk, const Plan& plan, char* out) {
  const Index column_bytes = chunk.input.rows * plan.value_bytes;
  out += chunk.input.first * plan.value_bytes;
  const auto unpack = [&](Index offset, Index end, const char* from) {
    for_each_run(offset, end, column_bytes, [&](Index column, Index within, Index bytes) {
      std::copy_n(from, bytes, out + column * plan.rows * plan.value_bytes + within);
      from += bytes;
    });
  };
  depot.staging.download(chunk.results, {plan.result_columns * column_bytes, unpack}, chunk.stream,
                         context_.team());
  context_.advance(chunk.input.rows);
}

}  // namespace ell::cuda
