#include "code/code_cache.h"

#include <atomic>

#include "emit/back_end.h"
#include "ir/fingerprint.h"
#include "runtime/lru.h"
#include "target/host.h"

namespace kirsch::core {
namespace {

// An entry weighs its key, which grows with its code, and the least that code can map.
constexpr std::size_t code_cache_bytes = std::size_t{16} << 20;
constexpr std::size_t least_code_bytes = 4096;

std::atomic<i64> emitted_modules{0};

}  // namespace

Isa running_isa(const Target& target) { return target.abilities().has_vectors ? target.isa : host_isa(); }

std::shared_ptr<const Executable> compile_module(const ir::Module& module, Isa isa) {
  // Never destroyed, since other threads may compile while the process exits.
  static auto* const cache = new Lru<Executable>(code_cache_bytes);
  const std::string key = ir::fingerprint(module) + static_cast<char>(isa);
  if (auto code = cache->find(key)) return code;
  std::shared_ptr<const Executable> code = compile_for(module, isa);
  ++emitted_modules;
  return cache->insert(key, std::move(code), key.size() + least_code_bytes);
}

i64 emitted_module_count() { return emitted_modules; }

}  // namespace kirsch::core
