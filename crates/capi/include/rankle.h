/* Rankle's C interface. `rankle flags --c` prints the compiler's and linker's flags.
 *
 * Functions that return an int give 0 on success, and else a RANKLE_ERROR_ code;
 * rankle_last_error() then says why.
 * Generated from crates/capi/src: run its tests with RANKLE_UPDATE_HEADER=1. */

#pragma once

#include <stddef.h>
#include <stdint.h>

/*
 The input, the weights and the output are `float`.
 */
#define RANKLE_CONV_F32 1

/*
 All three are IEEE half precision. Sums are `float`, and are rounded once.
 */
#define RANKLE_CONV_F16 2

/*
 The input and the weights are `int8_t`, and the output is their exact sums as `int32_t`.
 */
#define RANKLE_CONV_I8 3

/*
 An argument or option is wrong.
 */
#define RANKLE_ERROR_USAGE 1

/*
 Another writer has the store.
 */
#define RANKLE_ERROR_BUSY 2

/*
 A store, a version or one of its files is not there.
 */
#define RANKLE_ERROR_MISSING 3

/*
 Stored data fails its checksums.
 */
#define RANKLE_ERROR_DAMAGED 4

/*
 The protected regions are not those that were saved.
 */
#define RANKLE_ERROR_MISMATCH 5

/*
 A later release wrote the store.
 */
#define RANKLE_ERROR_NEWER_FORMAT 6

/*
 The operating system refused: a full disk, no permission, no memory.
 */
#define RANKLE_ERROR_SYSTEM 7

/*
 MPI failed.
 */
#define RANKLE_ERROR_MPI 8

/*
 The GPU or its driver failed.
 */
#define RANKLE_ERROR_DEVICE 9

/*
 A fault in Rankle itself.
 */
#define RANKLE_ERROR_INTERNAL 10

/*
 A task has failed.
 */
#define RANKLE_ERROR_TASK 11

/*
 Whichever of the others the cost model expects to be fastest.
 */
#define RANKLE_EXCHANGE_AUTO 0

/*
 One message for each neighbour.
 */
#define RANKLE_EXCHANGE_STANDARD 1

/*
 One message for each pair of groups, at each level of the topology.
 */
#define RANKLE_EXCHANGE_AGGREGATED 2

/*
 The same, and each value is in a message only once.
 */
#define RANKLE_EXCHANGE_DEDUPLICATED 3

/*
 No save is due.
 */
#define RANKLE_WAIT 0

/*
 The work at risk has come to outweigh the cost of a save.
 */
#define RANKLE_SAVE 1

/*
 The scheduler has warned that time is nearly up.
 */
#define RANKLE_SAVE_AND_STOP 2

/*
 The task reads the datum.
 */
#define RANKLE_IN 1

/*
 It writes all of it, and reads nothing that was there.
 */
#define RANKLE_OUT 2

/*
 It reads and writes it.
 */
#define RANKLE_INOUT 3

/*
 An `extern "C" __global__` function that NVRTC accepts.
 */
#define RANKLE_KERNEL_CUDA 1

/*
 A `kernel` function in OpenCL C.
 */
#define RANKLE_KERNEL_OPENCL 2

/*
 The colour of a rank that may move between the groups of a level.
 */
#define RANKLE_NO_COLOUR -1

/*
 A persistent exchange between neighbours.
 */
typedef struct rankle_exchange rankle_exchange;

/*
 A folder of checkpoints, and the memory that it protects.

 If it was opened with a communicator, `save`, `wait`, `latest`, `restore`, `saved_size`,
 `should_save` and `close` are collective, and fail on all ranks or on none.
 */
typedef struct rankle_store rankle_store;

/*
 Tasks that depend on each other through their data. Only the thread that opened them uses the handle.
 */
typedef struct rankle_tasks rankle_tasks;

/*
 The groups that a communicator's ranks belong to at each level: sites, nodes, sockets and so on.

 Levels count from 0, outermost first. A colour is a group's number within its level.
 */
typedef struct rankle_topology rankle_topology;

/*
 The sizes of a convolution with a stride of 1. Arrays are dense, with the last index fastest:

   input   [batch][channels][height][width]
   weights [filters][channels][filter_height][filter_width]
   output  [batch][filters][height + 2 padding_height - filter_height + 1][the same for the width]

 A filter's sides are at most 32. The padding is zeros on each side, fewer than the filter's side.
 */
typedef struct {
  size_t batch;
  size_t channels;
  size_t height;
  size_t width;
  size_t filters;
  size_t filter_height;
  size_t filter_width;
  size_t padding_height;
  size_t padding_width;
} rankle_conv_shape;

/*
 The blocks that a rank sends, or those that it receives. A rank may be listed several times, and
 may be this one: between two ranks, the nth block that is sent is the nth received.
 */
typedef struct {
  int count;
  const int *ranks;
  /*
   The values in each block.
   */
  const int *counts;
  /*
   Where each block starts in its buffer, in values. If it is null, one follows another.
   */
  const int *offsets;
} rankle_neighbours;

/*
 Host memory that a task uses. Between two calls of `rankle_tasks_wait`, any two data are the same
 bytes or have none in common.
 */
typedef struct {
  const void *start;
  size_t size_bytes;
  /*
   RANKLE_IN, RANKLE_OUT or RANKLE_INOUT.
   */
  int direction;
} rankle_task_datum;

/*
 A task's version for a device, launched as `groups` blocks of `group_size` threads. Its parameters
 are a pointer for each datum, and then the `values`, of 8 bytes each.
 */
typedef struct {
  /*
   RANKLE_KERNEL_CUDA or RANKLE_KERNEL_OPENCL.
   */
  int language;
  const char *source;
  const char *name;
  uint32_t groups;
  uint32_t group_size;
  const void *values;
  size_t value_count;
  /*
   Must be zero. Later releases may give it a meaning.
   */
  uint64_t reserved[4];
} rankle_task_kernel;

/*
 A task. Members that are left zero have their defaults, and all that it points to but the data is copied.
 */
typedef struct {
  /*
   Tasks of one name and size are taken to last equally long.
   */
  const char *name;
  /*
   It gets the start of each datum, and the copy of `argument`. Any result but 0 fails the task.
   Replication may call it again, and expects the same bits. It may be null if there are kernels.
   */
  int (*body)(void *const *data, const void *argument);
  const void *argument;
  size_t argument_bytes;
  const rankle_task_datum *data;
  size_t data_count;
  const rankle_task_kernel *kernels;
  size_t kernel_count;
  /*
   Of the tasks that are ready, higher ones start first.
   */
  int priority;
  /*
   Unless it is 0, the task is never replicated.
   */
  int once;
  /*
   Must be zero. Later releases may give it a meaning.
   */
  uint64_t reserved[4];
} rankle_task;

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

/*
 Convolves images with filters, which are not mirrored. `element` is a RANKLE_CONV_ type.

 The three arrays are all on the host or all on one GPU, and the output overlaps neither of the
 others. The host uses at most `threads`, where 0 is one for each core that the process may use.
 On a GPU it first waits for the program's earlier work, and returns when the output is written.
 */
int rankle_convolve(const rankle_conv_shape *shape,
                    int element,
                    const void *input,
                    const void *weights,
                    void *output,
                    int threads);

/*
 Why this thread's last failed call failed. It is never null, and lasts until the next failure.
 */
const char *rankle_last_error(void);

/*
 Sets an exchange up on a communicator, given by its Fortran handle. In C, call it through
 `rankle_exchange_open`. Collective; lists that do not fit each other fail on all ranks.

 `topology` is that of the same communicator, or null on all ranks to find it now. `method` is a
 RANKLE_EXCHANGE_ constant, and rank 0's counts. Null lists are empty. `indices` is null, or has a
 global index for each value that is sent, block after block: those with the same must be equal.
 */
int rankle_exchange_open_comm(int fortran_comm,
                              const rankle_topology *topology,
                              int method,
                              size_t value_bytes,
                              const rankle_neighbours *sends,
                              const int64_t *indices,
                              const rankle_neighbours *receives,
                              rankle_exchange **exchange);

/*
 Starts the exchange, and waits for no other rank. Both buffers are on the host, and are the
 exchange's until it has ended.
 */
int rankle_exchange_start(rankle_exchange *exchange, const void *sent, void *received);

/*
 Passes on what other ranks need, and sets `is_done` to whether the exchange has ended here.
 */
int rankle_exchange_test(rankle_exchange *exchange, int *is_done);

/*
 Returns when the exchange has ended here. Ranks pass each other's data on only within this call and
 `rankle_exchange_test`, so between the start and this, wait for no other rank by other means.
 */
int rankle_exchange_wait(rankle_exchange *exchange);

/*
 Gives the method in use, and the messages and bytes that this rank sends to other nodes in one
 exchange. Any of the three may be null.
 */
int rankle_exchange_describe(const rankle_exchange *exchange,
                             int *method,
                             int64_t *messages,
                             int64_t *bytes);

/*
 Waits if the exchange is running, and frees it. Collective. A null one is left alone.
 */
int rankle_exchange_close(rankle_exchange *exchange);

/*
 Marks the TCP connections between a communicator's ranks on different nodes with a DSCP class: "ef",
 "le", "cs0" to "cs7", "af11" to "af43", or a number. In C, call it through `rankle_set_traffic_class`.
 Collective. It is a priority that the network may honour, and no reservation.

 `marked` is null, or gets the number of this rank's connections that were marked.
 */
int rankle_set_traffic_class_comm(int fortran_comm,
                                  const char *name,
                                  int *marked);

/*
 Tells `rankle record` that an iteration of the main loop begins, which ends the one before.
 Marks cannot fail, and do nothing unless the program is recorded and MPI is running.
 */
void rankle_iteration_begin(void);

/*
 Ends the iteration. Without this it lasts until the next one begins.
 */
void rankle_iteration_end(void);

/*
 Begins a named region on this thread. Regions may nest. The name's first 255 bytes are copied.
 */
void rankle_region_begin(const char *name);

/*
 Ends the region of this name, on the thread that began it.
 */
void rankle_region_end(const char *name);

/*
 Counts work that this thread has just done, such as cells or bytes. `rankle fold` gives its rate.
 A process has up to 8 names. An amount that is negative or not finite is ignored.
 */
void rankle_counter_add(const char *name, double amount);

/*
 Opens or creates a store for this process alone. `options` is "key=value,..." or null.
 */
int rankle_store_open(const char *path, const char *options, rankle_store **store);

/*
 The same for all ranks of a communicator, given by its Fortran handle. In C, call it through
 `rankle_store_open_mpi`. Close the store before `MPI_Finalize`.
 */
int rankle_store_open_comm(const char *path,
                           const char *options,
                           int fortran_comm,
                           rankle_store **store);

/*
 Adds host or device memory to what is saved and restored. After the memory has moved or changed
 its size, call it again with the same name.
 */
int rankle_store_protect(rankle_store *store, const char *name, void *data, size_t size_bytes);

/*
 The same for data that is equal on all ranks, so that any number of ranks can restore it.
 */
int rankle_store_protect_replicated(rankle_store *store,
                                    const char *name,
                                    void *data,
                                    size_t size_bytes);

/*
 The same for this rank's box of a global array, which any other decomposition can restore.

 `shape`, `start` and `count` have a value for each dimension, the last of which varies fastest.
 `ghosts` is null, or gives the layers that lie on both sides of the box in `data`.
 */
int rankle_store_protect_array(rankle_store *store,
                               const char *name,
                               void *data,
                               size_t element_bytes,
                               int dimensions,
                               const uint64_t *shape,
                               const uint64_t *start,
                               const uint64_t *count,
                               const uint64_t *ghosts);

/*
 Leaves a region out from now on. Call it before the memory is freed.
 */
int rankle_store_unprotect(rankle_store *store, const char *name);

/*
 Saves all regions as `version`, which is at least 1 and above every intact version. Returns once
 the data may change again. If the writing then fails, the next collective call says so.
 */
int rankle_store_save(rankle_store *store, uint64_t version);

/*
 Returns once every save is durable.
 */
int rankle_store_wait(rankle_store *store);

/*
 Gives the newest intact version, or 0 where there is none. It warns on standard error if it
 passes over a damaged one, and fails if there were versions and all are damaged.
 */
int rankle_store_latest(rankle_store *store, uint64_t *version);

/*
 Fills all regions from a version. Names, sizes and stored bytes are checked first.
 */
int rankle_store_restore(rankle_store *store, uint64_t version);

/*
 Gives the size that a region of this rank had in a version, for data whose size varies.
 */
int rankle_store_saved_size(rankle_store *store,
                            uint64_t version,
                            const char *name,
                            uint64_t *size_bytes);

/*
 Gives `RANKLE_WAIT`, `RANKLE_SAVE` or `RANKLE_SAVE_AND_STOP`, from the measured cost of a save
 and the options `mtbf` and `signal`.
 */
int rankle_store_should_save(rankle_store *store, int *advice);

/*
 Gives the size of the files that this process is known to have committed since it opened the
 store: after `rankle_store_wait`, all of them.
 */
int rankle_store_stored_bytes(rankle_store *store, uint64_t *size_bytes);

/*
 Waits, and frees the store even if that fails. A null store is left alone.
 */
int rankle_store_close(rankle_store *store);

/*
 Lets this process's writing end, and frees the store without a word to the other ranks. For a
 rank that is failing on its own.
 */
int rankle_store_abandon(rankle_store *store);

/*
 Starts a runtime. The options are "key=value,..." or null, and those in `RANKLE_TASKS` overrule them.
 */
int rankle_tasks_open(const char *options,
                      rankle_tasks **tasks);

/*
 Within a task's body, opens tasks of its own on the same threads. Their data may be parts of the
 task's, or its local variables. Close them before those go.
 */
int rankle_tasks_open_nested(rankle_tasks **tasks);

/*
 Adds a task behind those that it depends on. Leave its data alone until they have been waited for.
 */
int rankle_tasks_submit(rankle_tasks *tasks, const rankle_task *task);

/*
 Waits for all tasks, and gives all data back to the program. It fails if a task has.
 */
int rankle_tasks_wait(rankle_tasks *tasks);

/*
 Waits only for the tasks that use the datum around this address. The program may then read and
 write it. Other data stay where they are.
 */
int rankle_tasks_wait_on(rankle_tasks *tasks, const void *address);

/*
 Gives what the devices and replication have done, as JSON that lasts until the next such call.
 */
int rankle_tasks_report(rankle_tasks *tasks, const char **json);

/*
 Waits as `rankle_tasks_wait` does, and frees the handle even if that fails. A null one is left alone.
 */
int rankle_tasks_close(rankle_tasks *tasks);

/*
 Finds the topology of a communicator, given by its Fortran handle. In C, call it through
 `rankle_topology_open`. Collective; a bad file fails on all ranks.

 `file` is a topology file, or null or empty for that of `RANKLE_TOPOLOGY`, if any. Only rank 0's
 counts.
 */
int rankle_topology_open_comm(const char *file, int fortran_comm, rankle_topology **topology);

/*
 Gives the number of levels. The last three are "node", "socket" and "cache".
 */
int rankle_topology_levels(const rankle_topology *topology, int *count);

/*
 Gives a level's name, which lasts until the topology is closed.
 */
int rankle_topology_name(const rankle_topology *topology, int level, const char **name);

/*
 Gives the number of levels, from the outermost on, at which a rank has a colour.
 */
int rankle_topology_depth(const rankle_topology *topology, int rank, int *depth);

/*
 Gives a rank's colour at a level, or `RANKLE_NO_COLOUR`.
 */
int rankle_topology_colour(const rankle_topology *topology, int rank, int level, int *colour);

/*
 Splits a communicator into the groups of the level with this name, by Fortran handles. In C,
 call it through `rankle_topology_split`. Collective.

 The communicator is the topology's own, or has some of its ranks. Ranks keep their order, and
 one without a colour gets `MPI_COMM_NULL`. The program frees its part.
 */
int rankle_topology_split_comm(const rankle_topology *topology,
                               const char *level,
                               int fortran_comm,
                               int *fortran_part);

/*
 Frees a topology, without MPI. A null one is left alone.
 */
int rankle_topology_close(rankle_topology *topology);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

/* What follows takes an MPI_Comm, and is collective. Include mpi.h first. */
#ifdef MPI_ABI_VERSION
#define RANKLE_COMM_TO_INT MPI_Comm_toint
#define RANKLE_COMM_FROM_INT MPI_Comm_fromint
#else
#define RANKLE_COMM_TO_INT MPI_Comm_c2f
#define RANKLE_COMM_FROM_INT MPI_Comm_f2c
#endif

#define rankle_store_open_mpi(path, options, comm, store) \
    rankle_store_open_comm(path, options, RANKLE_COMM_TO_INT(comm), store)

#define rankle_topology_open(file, comm, topology) \
    rankle_topology_open_comm(file, RANKLE_COMM_TO_INT(comm), topology)

#define rankle_exchange_open(comm, ...) \
    rankle_exchange_open_comm(RANKLE_COMM_TO_INT(comm), __VA_ARGS__)

#define rankle_set_traffic_class(comm, name, marked) \
    rankle_set_traffic_class_comm(RANKLE_COMM_TO_INT(comm), name, marked)

#ifdef MPI_VERSION
static inline int rankle_topology_split(const rankle_topology *topology,
                                        const char *level,
                                        MPI_Comm comm,
                                        MPI_Comm *part) {
    int handle = 0;
    int code = rankle_topology_split_comm(topology, level, RANKLE_COMM_TO_INT(comm),
                                          part ? &handle : NULL);
    if (part) *part = code ? MPI_COMM_NULL : RANKLE_COMM_FROM_INT(handle);
    return code;
}
#endif
