#include "runtime/scratch.h"

#include <pthread.h>
#include <sys/mman.h>

#include <cstdint>
#include <cstdlib>
#include <mutex>
#include <vector>

#include "base/error.h"

namespace kirsch::core {
namespace {

constexpr std::size_t line_bytes = 64;
constexpr std::size_t huge_page_bytes = std::size_t{2} << 20;
constexpr std::size_t least_mapped_bytes = std::size_t{256} << 10;

constexpr std::size_t align_up(std::size_t value, std::size_t alignment) {
  return (value + alignment - 1) & ~(alignment - 1);
}

// Maps a huge page too many, and trims both ends.
void* map_huge_pages(std::size_t bytes) {
  void* const mapping =
      mmap(nullptr, bytes + huge_page_bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapping == MAP_FAILED) return nullptr;
  const auto address = reinterpret_cast<std::uintptr_t>(mapping);
  const std::size_t lead = align_up(address, huge_page_bytes) - address;
  std::byte* const start = static_cast<std::byte*>(mapping) + lead;
  if (lead > 0) munmap(mapping, lead);
  munmap(start + bytes, huge_page_bytes - lead);
  madvise(start, bytes, MADV_HUGEPAGE);
  return start;
}

class ScratchStore {
 public:
  // Never destroyed, since other threads may run kernels while the process exits.
  static ScratchStore& instance() {
    static auto* const store = new ScratchStore;
    return *store;
  }

  // The smallest buffer that is large enough, or none. Then the largest that is not gives way to the one
  // that the caller is about to allocate, so growing requests leave no trail of buffers.
  AlignedBuffer take(std::size_t bytes) {
    const std::scoped_lock lock(mutex_);
    const auto rank = [bytes](const AlignedBuffer& buffer) {
      return buffer.capacity() >= bytes ? buffer.capacity() : SIZE_MAX - buffer.capacity();
    };
    auto best = kept_.end();
    for (auto at = kept_.begin(); at != kept_.end(); ++at) {
      if (best == kept_.end() || rank(*at) <= rank(*best)) best = at;
    }
    if (best == kept_.end()) return {};
    AlignedBuffer buffer = remove(best);
    if (buffer.capacity() < bytes) return {};
    return buffer;
  }

  void keep(AlignedBuffer buffer) {
    if (buffer.capacity() > Scratch::max_kept_bytes) return;
    const std::scoped_lock lock(mutex_);
    while (kept_.size() == Scratch::max_kept_buffers ||
           bytes_ + buffer.capacity() > Scratch::max_kept_bytes) {
      remove(kept_.begin());
    }
    bytes_ += buffer.capacity();
    kept_.push_back(std::move(buffer));
  }

  std::size_t bytes() {
    const std::scoped_lock lock(mutex_);
    return bytes_;
  }

 private:
  ScratchStore() {
    kept_.reserve(Scratch::max_kept_buffers);
    const auto unlock = [] { instance().mutex_.unlock(); };
    pthread_atfork([] { instance().mutex_.lock(); }, unlock, unlock);
  }

  AlignedBuffer remove(std::vector<AlignedBuffer>::iterator at) {
    AlignedBuffer buffer = std::move(*at);
    kept_.erase(at);
    bytes_ -= buffer.capacity();
    return buffer;
  }

  std::mutex mutex_;
  std::vector<AlignedBuffer> kept_;  // The least recently used first.
  std::size_t bytes_ = 0;
};

}  // namespace

AlignedBuffer::AlignedBuffer(std::size_t bytes) {
  if (bytes == 0) return;
  void* memory = nullptr;
  std::size_t capacity = align_up(bytes, line_bytes);
  if (bytes <= least_mapped_bytes - line_bytes) {
    memory = std::aligned_alloc(line_bytes, capacity);
  } else if (bytes <= SIZE_MAX / 2) {
    capacity = align_up(bytes, huge_page_bytes);
    memory = map_huge_pages(capacity);
  }
  if (memory == nullptr) refuse("out of memory: cannot allocate a buffer of {} bytes", bytes);
  memory_ = {static_cast<std::byte*>(memory), Release{capacity}};
}

void AlignedBuffer::Release::operator()(std::byte* memory) const {
  if (bytes < least_mapped_bytes) {
    std::free(memory);
  } else {
    munmap(memory, bytes);
  }
}

Scratch::Scratch(std::size_t bytes) {
  if (bytes == 0) return;
  buffer_ = ScratchStore::instance().take(bytes);
  if (buffer_.data() == nullptr) buffer_ = AlignedBuffer(bytes);
}

Scratch::~Scratch() {
  if (buffer_.data() != nullptr) ScratchStore::instance().keep(std::move(buffer_));
}

std::size_t kept_scratch_bytes() { return ScratchStore::instance().bytes(); }

}  // namespace kirsch::core
