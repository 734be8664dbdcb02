// Takes the caller's columns through the card a chunk of rows at a time, and brings back a matrix
// of results. The host packs one chunk and unpacks another while the card works.
#pragma once

#include <functional>
#include <vector>

#include "data/column.h"
#include "memory/context.h"
#include "memory/depot.h"
#include "memory/parcel.h"

namespace ell::cuda {

// Where a column's rows lie in a chunk's input. Of a sparse one, only the entries travel.
struct SentColumn {
  Index values;
  Index entry_rows;
  Index entries;  // negative if every row has a value
};

// A chunk's input on the card. It starts with a `SentColumn` for each column.
struct SentRows {
  const char* bytes;
  Index first;
  int rows;
};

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
    SentRows input;
    char* work;
    char* results;  // by column
    const gpu::Stream& stream;

    // The next part of the working space. Parts are taken in falling order of alignment.
    template <class T>
    T* take(Index count) {
      T* part = reinterpret_cast<T*>(work);
      work += count * Index{sizeof(T)};
      return part;
    }
  };

  // A stock with a name is not sent again while the depot still has it.
  Conveyor(std::vector<Column> columns, Depot::Shelf& shelf, Index stock_name, Context& context)
      : columns_(std::move(columns)), shelf_(shelf), stock_name_(stock_name), context_(context) {}

  // `run` copies these to the card before the first chunk, and sets `on_card`.
  template <class T>
  void stock(const std::vector<T>& values, const T*& on_card) {
    const Index offset = stock_.add(values.data(), std::ssize(values));
    arrivals_.emplace_back([&on_card, offset](const char* stock) {
      on_card = reinterpret_cast<const T*>(stock + offset);
    });
  }

  // `enqueue` queues a chunk's work on its stream. `out` is by column.
  void run(const Plan& plan, void* out, const std::function<void(Chunk)>& enqueue);

 private:
  Index rows_of_a_chunk(const Plan& plan, Index input_bytes, const Depot& depot) const;
  void lay_out(Depot& depot, Index bytes);
  void convey(Depot& depot, const Plan& plan, char* out, const std::function<void(Chunk)>& enqueue);
  void collect(Depot& depot, const Chunk& chunk, const Plan& plan, char* out);

  std::vector<Column> columns_;
  Depot::Shelf& shelf_;
  Index stock_name_;
  Context& context_;
  Parcel stock_;
  std::vector<std::function<void(const char*)>> arrivals_;
};

}  // namespace ell::cuda
