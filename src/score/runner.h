// The code of `score/` is written once, for a `Runner`: `cpu/runner.h` or `cuda/runner.cuh`.
// A runner does its work in the order of the calls, and has these members:
//
//   array<T>(size)              memory that it can reach, within the budget
//   copy(to, from, bytes)       between any two places; waits for all earlier work
//   wait()
//   comm()                      the ranks of its context
//   each(count, steps, visit)   calls visit(i) for each i, in any order; one call takes `steps`
//   sums<N>(count, terms)       the SteadySums of the N terms that terms(i, double*) writes
//   kLanes                      how many rows one visit should take side by side
//   add(cell, x)                within a visit: adds x to a cell
//   raise(cell, x)              within a visit: keeps the greater of them
//   kSharesCells                whether several visits may do either to one cell
//   Reader                      brings the pages' rows within reach, a stretch at a time
//   Sorter(runner, capacity)    room for so many pairs: fill keys() and values(), and
//     sort(count, bits)         puts the first `count` in rising order of their keys, which are
//                               below 2^bits. Ties keep their order. Ask for keys() and values()
//                               again afterwards, since they may have moved
//   Scanner<T>(runner, capacity)
//     scan(values, count)       replaces each value with the sum up to and including it. T{} is
//                               zero, and `+` must be exactly associative, so not that of doubles
//
// Sorters and scanners take their working space when they are made.
// What it calls must be an ELL_LAMBDA. nvcc allows one only in a function that is neither private
// nor a constructor, and it must not capture `this`.
#pragma once

#include <vector>

#include "base/error.h"
#include "data/page.h"
#include "memory/array.h"
#include "score/steady_sum.h"

#ifdef __CUDACC__
#define ELL_LAMBDA [=] __device__
#else
#define ELL_LAMBDA [=]
#endif

namespace ell {

// Gives `rows`, unless they are more than a sorter can number.
inline Index sortable(Index rows) {
  if (rows > std::numeric_limits<int>::max()) {
    fail(Fault::kInput, "This family or metric sorts the rows, so it takes at most 2^31 - 1, not ",
         rows, ".");
  }
  return rows;
}

template <class Runner, class T>
Array<T> array_of(Runner& runner, const std::vector<T>& values) {
  Array<T> array = runner.template array<T>(static_cast<Index>(values.size()));
  runner.copy(array.data(), values.data(), array.bytes());
  return array;
}

template <class T, class Runner>
Array<T> zeros_of(Runner& runner, Index count) {
  Array<T> array = runner.template array<T>(count);
  T* data = array.data();
  runner.each(count, 1, ELL_LAMBDA(Index i) { data[i] = T{}; });
  return array;
}

}  // namespace ell
