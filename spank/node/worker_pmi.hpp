// What a worker that speaks PMI2 itself, as a program built on MPI does, gets after the launch has used it.
#pragma once

namespace presto {

// Takes away the answers to the launch's fences, which slurmstepd sends to every task.
void drain_pmi_socket(int socket);

// slurmstepd takes one greeting on a socket, and this one has had it. So its number is given to a new socket,
// behind which a small process answers the worker's greeting and passes the rest on. It ends with the worker.
void relay_pmi_socket(int socket);

}  // namespace presto
