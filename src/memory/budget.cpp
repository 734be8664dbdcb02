#include "memory/budget.h"

#include <array>
#include <atomic>
#include <mutex>
#include <utility>

#include "base/error.h"
#include "memory/free_memory.h"
#include "memory/gpu.h"
#include "memory/sharing.h"

namespace ell {
namespace {

constinit std::atomic<Index> held_by_all{0};

// The driver loads each kernel into the card's memory when it is first launched.
Index spare_on_card() {
  constexpr Index kKernelBytes = Index{24} << 20;
  return greater<Index>(gpu::free_bytes() / sharers().card / 16 * 15 - kKernelBytes, 0);
}

}  // namespace

Index held_by_all_budgets() { return held_by_all; }

struct Budget::Ledger {
  struct Account {
    Index limit = kUnlimited;
    Index held = 0;
    Index peak = 0;
    Index enough = 0;
  };

  std::mutex mutex;
  std::array<Account, 2> accounts;
  std::string folder;

  Account& of(Side side) { return accounts[std::to_underlying(side)]; }

  void require(Side side, Index bytes) {
    const Account& account = of(side);
    if (account.held + bytes <= account.limit) return;
    fail(Fault::kMemory, side == Side::kHost ? "`host_bytes`" : "`device_bytes`", " is ",
         account.limit, ", but this needs about ",
         round_up(account.held + bytes + account.enough, 1000000), ".");
  }
};

Budget::Budget() : ledger_(std::make_shared<Ledger>()) {}

void Budget::set_limits(Limits limits) {
  ledger_->of(Side::kHost).limit = limits.host_bytes;
  ledger_->of(Side::kDevice).limit = limits.device_bytes;
  ledger_->folder = std::move(limits.folder);
  for (const Side side : {Side::kHost, Side::kDevice}) {
    ledger_->of(side).peak = ledger_->of(side).held;
    require(side, 0);
  }
}

void Budget::note_enough(Side side, Index bytes) const {
  const std::lock_guard lock(ledger_->mutex);
  ledger_->of(side).enough = greater(ledger_->of(side).enough, bytes);
}

void Budget::require(Side side, Index bytes) const {
  const std::lock_guard lock(ledger_->mutex);
  ledger_->require(side, bytes);
}

std::shared_ptr<void> Budget::claim(Side side, Index bytes) const {
  {
    const std::lock_guard lock(ledger_->mutex);
    ledger_->require(side, bytes);
    Ledger::Account& account = ledger_->of(side);
    account.held += bytes;
    held_by_all += bytes;
    account.peak = greater(account.peak, account.held);
  }
  return {nullptr, [ledger = ledger_, side, bytes](void*) {
            const std::lock_guard lock(ledger->mutex);
            ledger->of(side).held -= bytes;
            held_by_all -= bytes;
          }};
}

std::shared_ptr<void> Budget::allocate(Place place, Index bytes) const {
  if (place == Place::kMapped) return ell::allocate(place, bytes, ledger_->folder);
  auto claimed = claim(on_card(place) ? Side::kDevice : Side::kHost, charge_for(place, bytes));
  auto tables = place == Place::kPinned ? claim(Side::kDevice, bytes / kPinnedACardByte) : nullptr;
  const auto all = std::make_shared<std::array<std::shared_ptr<void>, 3>>(
      std::array{std::move(claimed), std::move(tables), ell::allocate(place, bytes)});
  return {all, all->back().get()};
}

// A share of what is free is left for the caller, and on the host for the file cache.
Index Budget::room(Side side) const {
  const Index spare = side == Side::kHost ? free_host_bytes() / 4 * 3 : spare_on_card();
  const std::lock_guard lock(ledger_->mutex);
  return lesser(spare, ledger_->of(side).limit - ledger_->of(side).held);
}

Index Budget::limit(Side side) const { return ledger_->of(side).limit; }
Index Budget::peak(Side side) const { return ledger_->of(side).peak; }

Index charge_for(Place place, Index bytes) {
  constexpr Index kCardPage = Index{2} << 20;
  return on_card(place) && bytes > kCardPage / 2 ? round_up(bytes, kCardPage) : bytes;
}

}  // namespace ell
