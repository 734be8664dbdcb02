// Memory of every kind behind one reference-counted handle.
#pragma once

#include <memory>
#include <string>

#include "base/portable.h"

namespace ell {

enum class Place { kHeap, kPinned, kDevice, kManaged, kMapped };

// The host can address managed memory too, but doing so would pull it off the card.
inline bool on_card(Place place) { return place == Place::kDevice || place == Place::kManaged; }

// Uninitialised bytes, aligned to a cache line. Device memory comes from the current device.
// Mapped memory is a file in `folder` that has no name, so it cannot outlive the process.
std::shared_ptr<void> allocate(Place place, Index bytes, const std::string& folder = {});

// For memory that has not been touched yet.
void prefer_huge_pages(void* data, Index bytes);

// For new memory that is about to be filled: one call is quicker than a fault for each page.
void populate(void* data, Index bytes);

}  // namespace ell
