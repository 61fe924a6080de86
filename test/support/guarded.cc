#include "support/guarded.h"

#include <sys/mman.h>
#include <unistd.h>

#include <cmath>

#include "interpret/elements.h"
#include "interpret/interpret.h"

namespace kirsch::core {
namespace {

i64 page_bytes() { return sysconf(_SC_PAGESIZE); }

bool is_all_canary(const std::byte* begin, const std::byte* end) {
  return begin == end ||
         (*begin == GuardedBuffer::canary && std::memcmp(begin, begin + 1, end - begin - 1) == 0);
}

}  // namespace

GuardedBuffer::GuardedBuffer(i64 bytes, Flush flush, i64 alignment_bytes, i64 aligned_offset)
    : bytes_(bytes) {
  const i64 page = page_bytes();
  const i64 open_bytes = round_up(bytes + alignment_bytes, page);
  void* mapping = mmap(nullptr, open_bytes + (2 * page), PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  KIRSCH_CHECK(mapping != MAP_FAILED);
  mapping_ = {static_cast<std::byte*>(mapping), Unmap{open_bytes + (2 * page)}};
  std::byte* open = mapping_.get() + page;
  KIRSCH_CHECK(mprotect(open, open_bytes, PROT_READ | PROT_WRITE) == 0);
  std::memset(open, static_cast<int>(canary), open_bytes);
  const i64 aligned =
      flush == Flush::Front ? aligned_offset + alignment_bytes - 1 : open_bytes - bytes + aligned_offset;
  data_ = open + (aligned & -alignment_bytes) - aligned_offset;
}

void GuardedBuffer::Unmap::operator()(std::byte* mapping) const { munmap(mapping, bytes); }

bool GuardedBuffer::has_clean_margins() const {
  return is_all_canary(mapping_.get() + page_bytes(), data_) &&
         is_all_canary(data_ + bytes_, mapping_.get() + mapping_.get_deleter().bytes - page_bytes());
}

GuardedTensor::GuardedTensor(TensorInfo info, Flush flush)
    : info_(std::move(info)),
      begin_bytes_(offset_range(fixed_sizes(info_.shape), info_.layout).begin * bytes_of(info_.type)),
      end_bytes_(offset_range(fixed_sizes(info_.shape), info_.layout).end * bytes_of(info_.type)),
      buffer_(end_bytes_ - begin_bytes_, flush, std::max(info_.alignment_bytes, bytes_of(info_.type)),
              (info_.alignment_bytes < bytes_of(info_.type) ? info_.alignment_bytes : 0) - begin_bytes_) {}

double GuardedTensor::at(const Sizes& position) const {
  return to_double(load_element(info_, data(), position), info_.type);
}

std::vector<double> GuardedTensor::values() const {
  std::vector<double> values;
  for_each_position(fixed_sizes(info_.shape), [&](const Sizes& position) { values.push_back(at(position)); });
  return values;
}

void GuardedTensor::fill(const std::vector<double>& values) {
  std::size_t next = 0;
  for_each_position(fixed_sizes(info_.shape), [&](const Sizes& position) {
    store_element(info_, data(), position, bits_of(values[next++ % values.size()], info_.type));
  });
}

void GuardedTensor::fill(Random& random, Data data) {
  const Data allowed = info_.is_finite && data == Data::Extremes ? Data::Reals : data;
  for_each_position(fixed_sizes(info_.shape), [&](const Sizes& position) {
    store_element(info_, this->data(), position, random_bits(random, info_.type, allowed));
  });
}

bool GuardedTensor::has_clean_gaps() const {
  if (!buffer_.has_clean_margins()) return false;
  if (info_.layout == row_major(info_.shape)) return true;
  std::vector<std::byte> copy(buffer_.data(), buffer_.data() + end_bytes_ - begin_bytes_);
  for_each_position(fixed_sizes(info_.shape), [&](const Sizes& position) {
    store_element(info_, copy.data() - begin_bytes_, position, ~u64{0});
  });
  return is_all_canary(copy.data(), copy.data() + copy.size());
}

u64 GuardedTensor::checksum() const {
  return std::hash<std::string_view>()(
      {reinterpret_cast<const char*>(buffer_.data()), static_cast<std::size_t>(end_bytes_ - begin_bytes_)});
}

GuardedTensors::GuardedTensors(Graph graph, u64 seed, Data data) : graph_(std::move(graph)) {
  Random random(seed);
  for (const TensorInfo& info : graph_.tensors) {
    std::optional<GuardedTensor>& tensor = tensors_.emplace_back();
    if (info.role != Role::Intermediate && info.role != Role::Counter) {
      tensor.emplace(info, random.pick({Flush::Front, Flush::Back}));
      if (info.role != Role::Output) tensor->fill(random, data);
    }
    addresses_.push_back(tensor ? tensor->data() : nullptr);
  }
}

GuardedTensor& GuardedTensors::operator[](const std::string& name) {
  const auto found = std::ranges::find(graph_.tensors, name, &TensorInfo::name);
  return tensors_.at(found - graph_.tensors.begin()).value();
}

const std::vector<void*>& GuardedTensors::addresses() {
  checksums_.clear();
  for (const auto& tensor : tensors_) checksums_.push_back(tensor ? tensor->checksum() : 0);
  return addresses_;
}

std::string GuardedTensors::fault(std::optional<i64> samples) const {
  for (std::size_t number = 0; number < tensors_.size(); ++number) {
    const TensorInfo& info = graph_.tensors[number];
    const std::optional<GuardedTensor>& tensor = tensors_[number];
    if (!tensor) continue;
    if (info.role != Role::Output && tensor->checksum() != checksums_.at(number))
      return "the input " + info.name + " was written";
    if (!tensor->has_clean_gaps()) return "a write fell outside the elements of " + info.name;
  }
  return find_mismatch(graph_, addresses_, samples).value_or("");
}

}  // namespace kirsch::core
