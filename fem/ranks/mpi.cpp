// All calls of MPI. It ends the launch by itself where one of them fails.
#include <mpi.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <unistd.h>

#include "fem/ranks/launch.hpp"

namespace voxfit::fem {
namespace {

enum Tag { data_tag, failure_tag };

/// MPI counts in int.
constexpr Index longest_message = Index{1} << 30;

struct Notice {
  int status;
  std::array<char, 4096> message;
};

/// The first rank waits for a notice of failure whenever it waits for anything.
struct Watch {
  MPI_Request request = MPI_REQUEST_NULL;
  Notice notice{};
};

Watch watch;
Traffic sent;

Communicator communicator_of(MPI_Comm communicator) {
  int rank = 0;
  int size = 0;
  MPI_Comm_rank(communicator, &rank);
  MPI_Comm_size(communicator, &size);
  return {static_cast<Index>(rank), static_cast<Index>(size)};
}

template <class Byte, class Start>
void post(std::span<Byte> bytes, Index rank, const Start& start,
          std::vector<MPI_Request>& requests) {
  for (Index first = 0; first < bytes.size(); first += longest_message) {
    start(bytes.data() + first, static_cast<int>(std::min(longest_message, bytes.size() - first)),
          MPI_BYTE, static_cast<int>(rank), data_tag, MPI_COMM_WORLD, &requests.emplace_back());
  }
}

/// Open MPI takes a fifth of a second to look for networks, which ranks on one machine do not need.
/// A user's own choice stays.
void spare_networks() {
  const char* here = std::getenv("OMPI_COMM_WORLD_LOCAL_SIZE");
  const char* all = std::getenv("OMPI_COMM_WORLD_SIZE");
  if (here != nullptr && all != nullptr && std::string_view(here) == all)
    setenv("OMPI_MCA_pml", "ob1", 0);
}

/// MPI takes leave of its launcher in two small writes to a socket, of which TCP would hold the
/// second back for 40 ms. The socket is among the first files, and the others refuse the option.
void send_at_once() {
  const int on = 1;
  for (int file = STDERR_FILENO + 1; file < 64; ++file)
    setsockopt(file, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
}

}  // namespace

bool built_with_mpi() { return true; }

Launch join_launch() {
  if (!is_launched()) return {};
  spare_networks();
  int provided = 0;
  MPI_Init_thread(nullptr, nullptr, MPI_THREAD_FUNNELED, &provided);
  MPI_Comm machine = MPI_COMM_NULL;
  MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &machine);
  const Launch launch{communicator_of(MPI_COMM_WORLD), communicator_of(machine).rank(),
                      communicator_of(machine).size(), true};
  MPI_Comm_free(&machine);
  if (launch.comm.alone() && has_siblings()) {
    MPI_Finalize();
    throw ForeignLaunch("the launcher belongs to another MPI than this build's");
  }
  if (launch.comm.leads()) {
    MPI_Irecv(&watch.notice, sizeof watch.notice, MPI_BYTE, MPI_ANY_SOURCE, failure_tag,
              MPI_COMM_WORLD, &watch.request);
  }
  return launch;
}

void leave_launch(const Launch& launch) {
  if (!launch.joined) return;
  launch.comm.meet();
  if (launch.comm.leads()) {
    MPI_Cancel(&watch.request);
    MPI_Wait(&watch.request, MPI_STATUS_IGNORE);
  }
  send_at_once();
  MPI_Finalize();
}

void trade(std::span<const Parcel> parcels) {
  if (parcels.empty()) return;
  std::vector<MPI_Request> requests{watch.request};
  for (const Parcel& parcel : parcels) post(parcel.in, parcel.rank, MPI_Irecv, requests);
  for (const Parcel& parcel : parcels) {
    post(parcel.out, parcel.rank, MPI_Isend, requests);
    sent = {sent.messages + (parcel.out.empty() ? 0 : 1), sent.bytes + parcel.out.size()};
  }
  for (Index left = requests.size() - 1; left > 0; --left) {
    int done = 0;
    MPI_Status status;
    MPI_Waitany(static_cast<int>(requests.size()), requests.data(), &done, &status);
    if (done != 0) continue;
    watch.request = MPI_REQUEST_NULL;
    throw RankFailure(watch.notice.status, "rank " + std::to_string(status.MPI_SOURCE) + ": " +
                                               watch.notice.message.data());
  }
}

void hand_in_failure(const Launch& launch, int status, const std::string& message) {
  if (launch.comm.leads()) return;
  Notice notice{status, {}};
  message.copy(notice.message.data(), notice.message.size() - 1);
  // Synchronous, so that MPI keeps at it until the notice is there.
  MPI_Ssend(&notice, sizeof notice, MPI_BYTE, 0, failure_tag, MPI_COMM_WORLD);
  for (;;) pause();
}

void abort_launch(const Launch& launch, int status) {
  if (launch.joined) MPI_Abort(MPI_COMM_WORLD, status);
}

Traffic traffic() { return sent; }

}  // namespace voxfit::fem
