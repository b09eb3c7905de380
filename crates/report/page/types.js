// What html.rs puts into the page. `Figures` holds what the page uses of the analysis crate's
// `figures` module, which says what each field means. Every string may come from the recorded program.

/**
 * @typedef {object} Report
 * @property {Figures} figures
 * @property {Charts} charts
 * @property {Prediction} [prediction] On the page of `rankle predict`.
 * @property {string} title What stands for the program where the trace names none.
 * @property {Stop[]} stops The ranks of an unfinished run, grouped by where they were.
 * @property {{topic: string, text: string, is_doubt: boolean}[]} checks
 */

/**
 * @typedef {object} Figures
 * @property {number} ranks
 * @property {boolean} complete
 * @property {boolean} running
 * @property {string[]} warnings
 * @property {string[]} notes
 * @property {string[]} summary
 * @property {Finding[]} findings
 * @property {number} duration_s
 * @property {{command: string[], mpi_library: string | null, hosts: string[], imported: object | null}} run
 * @property {{description: string, duration_s: number}} window
 * @property {Efficiency} efficiency
 * @property {Load} load
 * @property {Iterations} iterations
 * @property {{regions: Part[], call_sites: Part[]}} imbalance
 * @property {Waits} waits
 * @property {CriticalPath | null} critical_path
 * @property {Curves | null} curves
 * @property {OpenMp | null} openmp
 * @property {Gpu | null} gpu
 * @property {{calls: Record<string, Totals>, call_sites: CallSite[], total: Totals}} mpi
 * @property {Record<"count" | "bytes", number | null> & {sizes: SizeClass[], matrix: Matrix}} messages
 * @property {Io} io
 * @property {Io & {call_sites: CallSite[]}} file_io
 * @property {Region[]} regions
 * @property {{name: string, time_s: number}[]} idle
 * @property {ThreadWork[]} threads
 * @property {Counter[]} counters
 * @property {{count: number, functions: (Place & {count: number})[]}} samples
 * @property {{oversubscribed: boolean | null}} trust
 */

/**
 * @typedef {object} Load
 * @property {(number | null)[]} useful_s
 * @property {(number | null)[]} mpi_s
 * @property {(number | null)[]} file_io_s
 * @property {(number | null)[]} idle_s
 * @property {number | null} mean_useful_s
 * @property {RankLoad | null} heaviest
 * @property {RankLoad | null} lightest
 */

/**
 * @typedef {Record<"parallel" | "mpi" | "load_balance" | "communication" | "serialisation"
 *   | "transfer" | "openmp" | "openmp_serial" | "openmp_load_balance" | "openmp_scheduling",
 *   number | null>} Efficiency
 */

/**
 * @typedef {Place & {id: string, headline: string, cost_s: number, gain_s: number | null,
 *   ranks_in_words: string | null, evidence: string[], advice: string}} Finding
 */

/**
 * @typedef {object} Course
 * @property {number | null} lost_s
 * @property {number | null} lasting_s
 * @property {"even" | "static" | "moving" | "noise" | null} pattern
 */

/**
 * @typedef {object} Metrics
 * @property {number | null} percent_imbalance
 * @property {number | null} imbalance_percentage
 * @property {number} imbalance_time_s
 * @property {number | null} std_dev_s
 * @property {number} norm_s
 * @property {number | null} heaviest_rank
 */

/**
 * @typedef {Course & {[Key in keyof Metrics]: Metrics[Key][]} & {count: number | null,
 *   first: number, group_size: number, found_by: "calls" | "marks" | "region" | null,
 *   anchor: Code | null, time_share: number | null, start_s: number[], duration_s: number[]}
 * } Iterations
 */

/**
 * @typedef {object} Waits
 * @property {number | null} late_sender_s
 * @property {number | null} late_receiver_s
 * @property {number | null} collective_s
 * @property {(number | null)[]} waited_s
 * @property {(number | null)[]} caused_s
 * @property {WaitCause[]} causes
 */

/**
 * @typedef {object} WaitCause
 * @property {"late_sender" | "late_receiver" | "collective"} kind
 * @property {Code} waits_in
 * @property {Code} caused_by
 * @property {boolean} is_file_io
 * @property {number} time_s
 * @property {number} passed_on_s
 * @property {{rank: number, time_s: number}[]} ranks
 */

/**
 * @typedef {Record<"length_s" | "useful_s" | "mpi_s" | "file_io_s" | "idle_s" | "hops", number>
 *   & {is_sampled: boolean, rank_s: number[], call_sites: PathSite[]}} CriticalPath
 */

/**
 * @typedef {object} Gpu
 * @property {Record<"parallel" | "load_balance" | "communication" | "orchestration", number | null>} efficiency
 * @property {GpuUse[]} devices
 * @property {(number | null)[]} wait_s
 * @property {GpuCopies[]} copies
 * @property {Exchange[]} exchanges
 * @property {(Code & {count: number})[]} device_memory_calls
 * @property {number | null} dropped_records
 */

/**
 * @typedef {Record<"rank" | "device" | "kernel_s" | "active_s" | "idle_s" | "idle_in_mpi_s", number>} GpuUse
 * @typedef {{direction: "to_device" | "to_host" | "on_device" | "unknown", pinned: boolean | null,
 *   count: number, bytes: number | null, time_s: number}} GpuCopies
 * @typedef {Code & {device_memory: boolean}
 *   & Record<"count" | "pack_s" | "copy_s" | "network_s" | "unpack_s", number>} Exchange
 * @typedef {{device: number, kind: SpanKind, spans: Spans}} GpuRow
 */

/**
 * @typedef {object} OpenMp
 * @property {number} threads
 * @property {(number | null)[]} serial_s
 * @property {Code | null} longest_serial
 * @property {number[][]} thread_s By row and thread, the most among the row's ranks.
 * @property {number} ranks_per_row
 * @property {ParallelRegion[]} regions
 */

/**
 * @typedef {object} Charts
 * @property {HeatMap | null} heat_map
 * @property {Grid | null} grid
 * @property {Timeline | null} timeline
 * @property {Outlook[]} outlooks
 * @property {import("./fold/region.js").Fold | null} fold
 * @property {{ranks_per_cell: number, cells: [waits: number, causes: number, s: number][]}} waits
 */

/**
 * @typedef {object} Timeline
 * @property {number} start_s
 * @property {number} duration_s
 * @property {number} ranks_per_row
 * @property {number[][]} useful_percent
 * @property {number} detail_start_ns
 * @property {number} detail_end_ns
 * @property {(Code & {kind: SpanKind})[]} codes
 * @property {{rank: number, calls: Spans, regions: Spans, gpu: GpuRow[]}[]} lanes
 * @property {Record<"from" | "to" | "sent_ns" | "received_ns" | "bytes", number[]>} messages
 * @property {[rank: number, start_ns: number, end_ns: number][]} path
 */

/**
 * @typedef {"point_to_point" | "collective" | "file_io" | "other_mpi" | "idle" | "region" | "parallel"
 *   | "kernel" | "gpu_copy"} SpanKind
 */

/**
 * @typedef {{sides: number[], ranks: (number | null)[], iterations_per_frame: number,
 *   load_s: number[][]}} Grid
 */

/**
 * @typedef {Place & Record<"count" | "time_s" | "mean_work_s" | "max_work_s" | "heaviest_thread",
 *   number>} ParallelRegion
 */

/**
 * @typedef {object} Prediction
 * @property {number} measured_s
 * @property {number} predicted_s
 * @property {number} gain_s
 * @property {{name: string, placement: string, levels: Level[]} | null} machine
 * @property {Overlap | null} overlap
 * @property {Curves | null} curves
 * @property {string[]} warnings
 * @property {string[]} notes
 */

/**
 * @typedef {Record<"predicted_s" | "slice_s" | "ranks_per_row", number>
 *   & {title: string, useful_percent: number[][]}} Outlook
 */

/**
 * @typedef {Record<"values" | "runtime_s", number[]>
 *   & Record<"at_1_percent" | "at_5_percent", number | null>} Curve
 */

/**
 * The page of `rankle scale`.
 * @typedef {object} ScaleReport
 * @property {Record<"summary" | "warnings" | "notes", string[]>
 *   & Record<"runs" | "predictions", ScalePoint[]>
 *   & {mode: "strong" | "weak", factors: {name: string, model: string}[]}} scaling
 * @property {ScalePoint[]} curve
 */

/**
 * A run has a name, and a prediction has intervals.
 * @typedef {Record<"ranks" | "parallel_efficiency" | "runtime_s", number> & {factors: number[],
 *   name?: string, parallel_efficiency_interval?: number[], runtime_interval_s?: number[]}
 * } ScalePoint
 */

/** @typedef {{base_s: number, level: string | null, latency: Curve, bandwidth: Curve | null}} Curves */
/** @typedef {{name: string, latency_s: number, bandwidth_bytes_per_s: number | null}} Level */
/** @typedef {{bearable_slowdown: number | null, call_sites: SiteGain[]}} Overlap */
/** @typedef {Code & {sends: boolean, receives: boolean, gain_s: number}} SiteGain */
/** @typedef {{ranks_per_row: number, iterations_per_column: number, load_s: number[][]}} HeatMap */
/** @typedef {Record<"start_ns" | "duration_ns" | "code", number[]>} Spans */
/** @typedef {Code & Metrics & Course & {ranks: number, count: number}} Part */
/** @typedef {Code & {useful_s: number, call_s: number}} PathSite */
/** @typedef {Record<"count" | "time_s", number> & Record<`${"read" | "written"}_bytes`, number | null>} Io */
/** @typedef {{name: string, on_gpu: boolean} & Record<"count" | "time_s" | "self_s", number>} Region */
/** @typedef {{rank: number, name: string, kind: "cpu" | "gpu", work_s: number}} ThreadWork */
/** @typedef {{name: string, unit: string | null, readings: number} & Levels} Counter */
/** @typedef {Record<"total" | "mean" | "min" | "max", number | null>} Levels */
/** @typedef {{rank: number, host: string, useful_s: number}} RankLoad */
/** @typedef {{count: number, time_s: number, bytes: number | null, time_share: number}} Totals */
/** @typedef {Record<"function" | "source" | "address", string | null>} Place */
/** @typedef {{call: string} & Place} Code */
/** @typedef {Code & Totals} CallSite */
/** @typedef {{min_bytes: number, max_bytes: number, count: number, bytes: number}} SizeClass */
/** @typedef {{from: number, to: number, count: number, bytes: number | null}} Cell */
/** @typedef {{ranks_per_cell: number, cells: Cell[]}} Matrix */
/** @typedef {{ranks: string, state: string, place: Place | null, elapsed: string}} Stop */

export {};
