#include "comm/comm.h"

#include <numeric>

namespace ell {
namespace {

class SingleProcess final : public Comm {
 public:
  int rank() const override { return 0; }
  int size() const override { return 1; }
  int host_rank() const override { return 0; }
  int host_size() const override { return 1; }

  std::unique_ptr<Exchange> start_all_reduce(Span<std::int64_t>, Fold) override { return over(); }

  std::unique_ptr<Exchange> start_all_to_all(const Shares&, char*, Index) override {
    return over();
  }

  std::unique_ptr<Exchange> start_all_gather(Span<char>, const std::vector<Index>&) override {
    return over();
  }

  void broadcast(Span<char>, int) override {}
  void progress() override {}
  Index bytes_sent() const override { return 0; }

 private:
  struct Over final : Exchange {
    void wait() override {}
  };

  static std::unique_ptr<Exchange> over() { return std::make_unique<Over>(); }
};

}  // namespace

std::int64_t Comm::sum(std::int64_t value) {
  all_reduce({&value, 1}, Fold::kSum);
  return value;
}

std::int64_t Comm::min(std::int64_t value) {
  all_reduce({&value, 1}, Fold::kMin);
  return value;
}

std::int64_t Comm::max(std::int64_t value) {
  all_reduce({&value, 1}, Fold::kMax);
  return value;
}

std::vector<std::int64_t> Comm::each(std::int64_t value) {
  std::vector<std::int64_t> values(size());
  values[rank()] = value;
  all_reduce(values, Fold::kSum);
  return values;
}

std::int64_t Comm::before(std::int64_t value) {
  const std::vector<std::int64_t> values = each(value);
  return std::accumulate(values.begin(), values.begin() + rank(), std::int64_t{0});
}

Comm& single_process() {
  static SingleProcess comm;
  return comm;
}

}  // namespace ell
