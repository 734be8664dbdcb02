// Takes a batch through the card a chunk of rows at a time, and brings back a matrix of results.
// The host packs one chunk and unpacks another while the card works.
#pragma once

#include <functional>
#include <vector>

#include "memory/context.h"
#include "memory/staging.h"

namespace ell::cuda {

class Conveyor {
 public:
  struct Plan {
    Index rows;
    Index most_rows;  // of a chunk
    Index shared_work_bytes;
    Index work_bytes_a_row;
    Index result_columns;
    Index value_bytes;  // of a result
  };

  struct Chunk {
    Index first;
    int rows;
    char* work;
    char* results;  // by column, `rows` apart
    const gpu::Stream& stream;

    // The next part of the working space. Parts are taken in falling order of alignment.
    template <class T>
    T* take(Index count) {
      T* part = reinterpret_cast<T*>(work);
      work += count * Index{sizeof(T)};
      return part;
    }
  };

  explicit Conveyor(Context& context);

  // `run` copies these to the card before the first chunk, and sets `on_card`.
  template <class T>
  void stock(const std::vector<T>& values, const T*& on_card) {
    stock_.push_back({reinterpret_cast<const char*>(values.data()),
                      static_cast<Index>(values.size() * sizeof(T)), stock_bytes_,
                      [&on_card](const void* copy) { on_card = static_cast<const T*>(copy); }});
    stock_bytes_ += round_up(stock_.back().bytes, kAlignment);
  }

  // `enqueue` queues a chunk's work on its stream. `out` is by column.
  void run(const Plan& plan, void* out, const std::function<void(Chunk)>& enqueue);

  void send(const Packer& from, void* to, const gpu::Stream& stream) {
    staging_.upload(from, to, stream, context_.team());
  }

 private:
  static constexpr Index kAlignment = 256;

  struct Stock {
    const char* values;
    Index bytes;
    Index offset;
    std::function<void(const void*)> arrive;
  };

  void send_stock(const gpu::Stream& stream);
  void collect(const Chunk& chunk, const Plan& plan, char* out);

  Context& context_;
  std::vector<Stock> stock_;
  Index stock_bytes_ = 0;
  Array<char> on_card_;
  Staging staging_;
};

}  // namespace ell::cuda
