// The standard headers that most sources need, which the build compiles once. Those that bring in
// <format>, as <chrono>, <sstream> and <thread> do, cost each source a second even then: keep them
// out of all headers.
#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <cmath>
#include <condition_variable>
#include <functional>
#include <memory>
#include <mutex>
#include <numeric>
#include <optional>
#include <ranges>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>
