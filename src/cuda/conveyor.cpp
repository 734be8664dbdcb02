#include "cuda/conveyor.h"

#include <algorithm>

namespace ell::cuda {
namespace {

constexpr Index kMostChunkBytes = Index{128} << 20;

Index knob(const char* name, Index usual) {
  const char* v = getenv(name);
  return v ? atol(v) : usual;
}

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

Conveyor::Conveyor(Context& context)
    : context_(context),
      staging_(context.budget(), knob("K_LANE", 2 << 20),
               knob("K_PIN", 1) ? Place::kPinned : Place::kHeap) {}

void Conveyor::run(const Plan& plan, void* out, const std::function<void(Chunk)>& enqueue) {
  if (plan.rows == 0 || plan.result_columns == 0) return;
  const Index result_bytes_a_row = plan.result_columns * plan.value_bytes;
  const Index fitting = kMostChunkBytes / (plan.work_bytes_a_row + result_bytes_a_row);
  const Index chunks = divide_up(plan.rows, std::clamp<Index>(fitting, 1, plan.most_rows));
  const Index step = divide_up(plan.rows, chunks);
  const Index work_bytes =
      round_up(plan.shared_work_bytes + step * plan.work_bytes_a_row, kAlignment);
  const Index dock_bytes = work_bytes + round_up(step * result_bytes_a_row, kAlignment);
  const std::vector<gpu::Stream> streams(lesser<Index>(chunks, 2));
  on_card_.reserve(context_.budget(), Place::kDevice,
                   stock_bytes_ + std::ssize(streams) * dock_bytes);
  send_stock(streams.front());
  if (chunks > 1) streams.back().follow(streams.front());

  const auto chunk_at = [&](Index first) -> Chunk {
    const Index dock = first / step % 2;
    char* work = &on_card_[stock_bytes_ + dock * dock_bytes];
    return {first, static_cast<int>(lesser(step, plan.rows - first)), work, work + work_bytes,
            streams[dock]};
  };
  enqueue(chunk_at(0));
  if (knob("K_TOUCH", 1))
    touch_pages(static_cast<char*>(out), plan.rows * result_bytes_a_row, context_.team());
  for (Index first = 0; first < plan.rows; first += step) {
    if (first + step < plan.rows) enqueue(chunk_at(first + step));
    collect(chunk_at(first), plan, static_cast<char*>(out));
  }
}

void Conveyor::send_stock(const gpu::Stream& stream) {
  const auto pack = [&](Index offset, Index end, char* to) {
    for (const Stock& item : stock_) {
      const Index first = greater(offset, item.offset);
      const Index bytes = lesser(end, item.offset + item.bytes) - first;
      if (bytes > 0) std::copy_n(item.values + (first - item.offset), bytes, to + (first - offset));
    }
  };
  send({stock_bytes_, pack}, on_card_.data(), stream);
  for (const Stock& item : stock_) item.arrive(on_card_.data() + item.offset);
}

void Conveyor::collect(const Chunk& chunk, const Plan& plan, char* out) {
  const Index column_bytes = chunk.rows * plan.value_bytes;
  const auto unpack = [&](Index offset, Index end, char* from) {
    for_each_run(offset, end, column_bytes, [&](Index column, Index within, Index bytes) {
      std::copy_n(from, bytes,
                  out + (column * plan.rows + chunk.first) * plan.value_bytes + within);
      from += bytes;
    });
  };
  staging_.download(chunk.results, {plan.result_columns * column_bytes, unpack}, chunk.stream,
                    context_.team());
  context_.advance(chunk.rows);
}

}  // namespace ell::cuda
