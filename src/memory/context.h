// What one call into the engine runs on, and how it hears from and reports to its caller.
#pragma once

#include <functional>
#include <utility>

#include "base/threads.h"
#include "memory/budget.h"

namespace ell {

class Comm;

constexpr int kNoDevice = -1;

enum class InstructionSet { kAvx512, kAvx2, kPortable };

class Context {
 public:
  // `report` gets the units of work done so far, a few times a second and on the calling thread
  // only. It stops the work by throwing.
  Context(int device, int threads, InstructionSet instructions, Budget budget, Comm& comm,
          std::function<void(Index)> report)
      : device_(device),
        instructions_(instructions),
        budget_(std::move(budget)),
        comm_(&comm),
        report_(std::move(report)),
        team_(affordable_threads(threads, budget_), [this] { poll(); }) {}

  int device() const { return device_; }
  bool on_gpu() const { return device_ != kNoDevice; }
  InstructionSet instructions() const { return instructions_; }
  const Budget& budget() const { return budget_; }
  Comm& comm() const { return *comm_; }
  Team& team() { return team_; }

  void advance(Index units) {
    done_ += units;
    poll();
  }

  void poll() {
    const std::int64_t now = milliseconds();
    if (now - reported_ < 200) return;
    reported_ = now;
    report_(done_);
  }

 private:
  static std::int64_t milliseconds();

  // Each thread has its own buffers and stack.
  static int affordable_threads(int wanted, const Budget& budget) {
    constexpr Index kBytesAThread = Index{4} << 20;
    return static_cast<int>(
        lesser<Index>(wanted, divide_up(budget.limit(Side::kHost) + 1, kBytesAThread)));
  }

  int device_;
  InstructionSet instructions_;
  Budget budget_;
  Comm* comm_;
  std::function<void(Index)> report_;
  Index done_ = 0;
  std::int64_t reported_ = milliseconds();
  Team team_;
};

}  // namespace ell
