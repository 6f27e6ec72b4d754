#pragma once

#include <cstdint>
#include <string>
#include <unordered_map>

#include "modules/generated_code.h"
#include "modules/loaded_module.h"
#include "walk/events.h"
#include "walk/namer.h"

namespace hotstack {

// Numbers the distinct places in code, and has each named once. It belongs to the sampler's thread.
class Places {
 public:
  Places(WalkSink& sink, Namer& namer) : sink_(sink), namer_(namer) {}

  uint32_t in_module(const LoadedModule& module, uint64_t address, Renamer rename = nullptr);
  // A global variable. Its one frame has no name unless a symbol gives it one.
  uint32_t in_variable(const LoadedModule& module, uint64_t address);
  // While it is set, nothing is said of what cannot be named.
  bool hushed = false;

  // Has its file closed. Should it come back, its places are new ones.
  void forget(std::shared_ptr<LoadedModule> module);
  // `bytes` are the code around `address`.
  uint32_t in_generated_code(GeneratedCode& code, Address address, const std::string& bytes,
                             const char* stand_in);
  uint32_t in_kernel(const std::string& function);
  uint32_t in_kernel(uint64_t address);
  // Innermost first.
  uint32_t in_runtime(std::vector<Frame> frames);
  uint32_t named_by(Frame stand_in, Namer::RuntimePlace request);
  // It is answered after all places so far have been named.
  void ask(ValueRequest request) { namer_.ask(std::move(request)); }

 private:
  struct OfModule {
    ModuleId id;
    std::unordered_map<uint64_t, uint32_t> named;
    std::unordered_map<uint64_t, uint32_t> unnamed;  // met while the file could not be read
    bool matters = false;                            // it was met while not hushed
  };

  struct HashOfFrames {
    size_t operator()(const std::vector<Frame>& frames) const;
  };

  OfModule& known_of(const LoadedModule& module);
  uint32_t add(ModuleId module, Frame stand_in);

  WalkSink& sink_;
  Namer& namer_;
  uint32_t count_ = 0;
  uint32_t module_count_ = 0;
  std::unordered_map<const LoadedModule*, OfModule> modules_;
  std::unordered_map<std::string, uint32_t> kernel_functions_;
  std::unordered_map<uint64_t, uint32_t> kernel_addresses_;
  std::unordered_map<std::vector<Frame>, uint32_t, HashOfFrames> runtime_frames_;
};

}  // namespace hotstack
