// run.steps: the outputs of a run's costly steps, in their order.
//
// A run is deterministic. So a resumed one starts from the top, takes these outputs in place of the
// work, and reaches the state of the stopped one to the bit, whatever it was in the middle of.
#pragma once

#include <filesystem>
#include <fstream>
#include <functional>
#include <optional>
#include <vector>

#include "fem/ranks/communicator.hpp"
#include "src/base/checksum.hpp"

namespace voxfit {

class Journal {
 public:
  /// `run` goes into every key. Without `resume` the file starts empty. Each rank has
  /// a file of its own, and a step is only recalled where all have it.
  Journal(std::filesystem::path file, Checksum run, bool resume,
          const fem::Communicator& comm = {});

  /// Stores no step until `waiting`, which all ranks ask together, is false. A resumed run repeats
  /// those steps. Only for a journal that is still empty.
  void start_after(std::function<bool()> waiting) { waiting_ = std::move(waiting); }

  /// Fills the outputs, which are plain values or vectors of them, if the next step in the file is
  /// whole and has this key. After one that is not, the rest of the file is of no use.
  template <class... Outputs>
  bool recall(Checksum key, Outputs&... outputs) {
    if (!find_next(key)) return false;
    (read(outputs), ...);
    return true;
  }

  template <class... Outputs>
  void record(Checksum key, const Outputs&... outputs) {
    if (stores_next()) append(key, {bytes_of(outputs)...});
    ++steps_;
  }

  /// Those that the file holds, of the steps that this run has taken.
  std::size_t steps() const { return steps_ - std::min<std::size_t>(steps_, left_out_); }
  std::size_t recalled() const { return recalled_; }
  /// Whether the file had a step that this run did not take.
  bool diverged() const { return diverged_; }

 private:
  struct Header {
    Checksum key;
    Checksum contents;
    std::uint64_t bytes;
  };

  bool stores_next();
  bool find_next(Checksum key);
  /// Its size, if the next step is whole and has this key.
  std::optional<std::uint64_t> check_next(Checksum key);
  void append(Checksum key, const std::vector<std::span<const std::byte>>& parts);

  template <class T>
  void read(T& output) {
    std::uint64_t bytes = 0;
    stream_.read(reinterpret_cast<char*>(&bytes), sizeof bytes);
    if constexpr (requires { output.data(); }) {
      // A matrix or a buffer must have its shape already.
      if constexpr (
          requires { output.resize(0); } && !requires { requires !T::IsVectorAtCompileTime; })
        output.resize(bytes / sizeof(*output.data()));
      if (bytes != bytes_of(output).size())
        throw std::runtime_error("cannot read " + file_.string());
      stream_.read(reinterpret_cast<char*>(output.data()), bytes);
    } else {
      stream_.read(reinterpret_cast<char*>(&output), sizeof output);
    }
    if (!stream_) throw std::runtime_error("cannot read " + file_.string());
  }

  std::filesystem::path file_;
  Checksum run_;
  fem::Communicator comm_;
  std::fstream stream_;
  std::uint64_t end_ = 0;  ///< of the steps that this run has taken
  std::size_t steps_ = 0;
  std::size_t recalled_ = 0;
  std::function<bool()> waiting_;
  std::uint64_t left_out_ = 0;  ///< the steps before the file's first
  bool replaying_;
  bool diverged_ = false;
};

}  // namespace voxfit
