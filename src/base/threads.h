// A team of threads for one call into the engine. Starting and ending threads takes longer than
// many a call, so the last team's threads sleep until the next of the same size takes them over.
#pragma once

#include <functional>
#include <memory>

#include "base/portable.h"

namespace ell {

// Cores that this process may use, given its affinity mask and its container's quota.
int usable_cores();

// The cores that all the processes of its container may keep busy, or 0 if there is no limit.
Index container_quota();

class Team {
 public:
  using Task = std::function<void(Index task, int worker)>;

  // The calling thread is worker 0. It calls `poll`, which may throw, between its tasks.
  Team(int size, std::function<void()> poll);
  ~Team();
  Team(const Team&) = delete;
  Team& operator=(const Team&) = delete;

  int size() const { return size_; }

  // Runs every task, in no fixed order, and rethrows the first exception. `steps` is the rough
  // cost of them all, in simple operations: small jobs stay on the calling thread.
  void run(Index tasks, Index steps, const Task& task);

 private:
  class Crew;

  struct Dismiss {
    void operator()(Crew* crew) const;
  };

  using Hired = std::unique_ptr<Crew, Dismiss>;

  static Hired& spare();

  int size_;
  std::function<void()> poll_;
  Hired crew_;  // once a job has been worth a thread
};

}  // namespace ell
