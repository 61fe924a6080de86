#include "emit/x86/channels.h"

#include <algorithm>
#include <map>

#include "emit/x86/arithmetic.h"
#include "emit/x86/logic.h"
#include "emit/x86/shuffle.h"
#include "emit/x86/shuffled_loads.h"
#include "ir/fields.h"
#include "ir/stride.h"

namespace kirsch::core::x86 {
namespace {

// A channel that is wanted later than this would hold its register too long.
constexpr std::size_t most_statements_apart = 96;

bool only_assigns_vectors(const ir::Statement& statement) {
  return std::visit(
      []<class Node>(const Node&) {
        return std::is_same_v<Node, ir::Origin> || requires(Node node) { ir::Vec(node.result); };
      },
      statement.node);
}

}  // namespace

std::vector<const ir::Load*> find_channels(std::span<const ir::Statement> statements,
                                           const ir::Function& function) {
  const auto& first = std::get<ir::Load>(statements[0].node);
  const ir::VectorInfo& info = function.vectors[first.result.id];
  const int bytes = bytes_of(info.type);
  if ((info.type != DType::U8 && info.type != DType::U16) || first.stride_bytes * info.lanes < 16 ||
      stride_kind(first.stride_bytes, info.type, info.lanes) != StrideKind::Interleaved)
    return {};
  std::map<i64, const ir::Load*> found;
  for (const ir::Statement& statement :
       statements.first(std::min(statements.size(), most_statements_apart))) {
    if (!only_assigns_vectors(statement)) break;
    const auto* load = std::get_if<ir::Load>(&statement.node);
    if (load != nullptr && load->address.base == first.address.base &&
        load->stride_bytes == first.stride_bytes && function.vectors[load->result.id] == info &&
        ir::is_whole(load->lanes, info.lanes) && load->lanes.start == ir::Scalar{})
      found.try_emplace(load->address.displacement - first.address.displacement, load);
  }
  for (i64 start = 0; start > -first.stride_bytes; start -= bytes) {
    std::vector<const ir::Load*> channels;
    for (i64 at = start; at < start + first.stride_bytes && found.contains(at); at += bytes)
      channels.push_back(found.at(at));
    if (std::ssize(channels) * bytes == first.stride_bytes && std::ranges::count(channels, &first) != 0)
      return channels;
  }
  return {};
}

std::vector<Vector> load_channels(const Vector& shape, const Place& place, int ways) {
  const int bytes = bytes_of(shape.type);
  const int parts = shape.register_bytes() / 16;
  const int total_bytes = shape.lanes * ways * bytes;
  const int part_bytes = total_bytes / parts;
  std::vector<Vector> channels(ways);
  for (int done = 0; done < part_bytes; done += 16) {
    std::vector<int> starts(parts);
    for (int part = 0; part < parts; ++part)
      starts[part] = std::min((part * part_bytes) + done, total_bytes - 16);
    const Vector windows = load_windows(shape, place, starts);
    for (int channel = 0; channel < ways; ++channel) {
      const Vector picked = shuffle_bytes(windows, [&](int byte) {
        const int offset = (((byte / shape.lane_bytes * ways) + channel) * bytes) + (byte % shape.lane_bytes);
        const int within = offset - (byte / 16 * part_bytes) - done;
        return byte % shape.lane_bytes < bytes && within >= 0 && within < 16 && offset < total_bytes
                   ? offset - starts[byte / 16]
                   : -1;
      });
      channels[channel] = done == 0 ? picked : channels[channel] | picked;
    }
  }
  return channels;
}

}  // namespace kirsch::core::x86
