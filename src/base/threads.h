// A team of threads that lives for one call into the engine, so a forked child inherits none.
#pragma once

#include <atomic>
#include <condition_variable>
#include <exception>
#include <functional>
#include <mutex>
#include <vector>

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
  struct Worker;

  void hire(int first, int end);
  void serve(int worker);
  void take_tasks(int worker);

  int size_;
  std::function<void()> poll_;
  std::vector<Worker> workers_;  // by their numbers, once any is hired
  int hired_ = 1;
  std::mutex mutex_;
  std::condition_variable wake_;
  std::exception_ptr failure_;
  const Task* task_ = nullptr;
  Index tasks_ = 0;
  std::atomic<Index> next_task_{0};
  std::atomic<Index> open_job_{0};  // 0 between jobs
  Index jobs_ = 0;
  std::atomic<int> busy_{0};
  std::atomic<bool> closing_{false};
};

}  // namespace ell
