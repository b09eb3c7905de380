//! The MPI functions that communicate, wait or do I/O. This one table makes the agent's exported
//! symbols, tells the recorder what each argument means, and is tested against `mpi.h`.

mod rows;

use std::sync::LazyLock;

/// What a function does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operation {
    /// Starts MPI, or a session.
    Init,
    /// Ends MPI, or a session.
    Finalize,
    /// Ends the job.
    Abort,
    /// Sends to a [`Role::Peer`], receives from a [`Role::Source`], or both.
    Transfer,
    /// Looks for a message, and takes it if there is a [`Role::Message`].
    Probe,
    /// Receives a message that a probe took.
    ReceiveProbed,
    /// Starts persistent requests.
    Start,
    /// Waits for requests, or tests them.
    Complete,
    /// Asks to cancel a request.
    Cancel,
    /// Gives up a request.
    FreeRequest,
    /// Asks whether something is done, and changes nothing.
    Poll,
    /// A collective.
    Collective(Share),
    /// Makes a communicator, a window or a file.
    Create(Lineage),
    /// Frees one.
    Free,
    /// A one-sided operation, or synchronisation with one target.
    OneSided,
    /// Reads from a file.
    Read,
    /// Writes to a file.
    Write,
    /// Pauses the recording, or lets it go on.
    Control,
    /// Only its time matters.
    Plain,
}

/// How much data is one process's own share of a collective.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Share {
    /// Its one count, or nothing if it has none.
    Count,
    /// The block that it sends.
    SendBlock,
    /// The block that it receives.
    ReceiveBlock,
    /// A block for each member of its own group.
    WholeInput,
    /// A block for each peer.
    ToAll,
    /// A block for each neighbour.
    ToNeighbours,
}

/// How a new communicator, window or file comes about.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lineage {
    /// All members of a parent make it, with the parent's groups.
    Copy,
    /// All members of a parent make one or more, with other groups.
    Part,
    /// Its own members make it, without a common parent.
    Members,
}

/// When a function's work happens.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    /// Within the call.
    Blocking,
    /// From the call until its request completes.
    NonBlocking,
    /// Each time that its request is started.
    Persistent,
}

macro_rules! roles {
    ($($(#[$doc:meta])* $role:ident $word:literal,)*) => {
        /// What a parameter means.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Role { $($(#[$doc])* $role,)* }

        /// Each role, and its spelling in the rows.
        const ROLES: &[(Role, &str)] = &[$((Role::$role, $word),)*];
    };
}

roles! {
    /// Nothing that is recorded.
    Other "_",
    /// The send buffer of a collective, which may be `MPI_IN_PLACE`.
    Buffer "buf",
    /// The count of what is sent, or the only one.
    Count "count",
    /// An array of such counts.
    Counts "counts",
    /// The datatype of what is sent, or the only one.
    Type "type",
    /// An array of such datatypes.
    Types "types",
    /// The receive buffer of a collective, which may be `MPI_IN_PLACE`.
    ReceiveBuffer "rbuf",
    /// The count of what is received.
    ReceiveCount "rcount",
    /// An array of such counts.
    ReceiveCounts "rcounts",
    /// The datatype of what is received.
    ReceiveType "rtype",
    /// An array of such datatypes.
    ReceiveTypes "rtypes",
    /// The number of partitions, each of one count.
    Partitions "partitions",
    /// A destination, a root or a target.
    Peer "peer",
    /// The tag of what is sent.
    Tag "tag",
    /// The rank to receive from.
    Source "source",
    /// The tag to receive.
    ReceiveTag "rtag",
    /// A communicator.
    Comm "comm",
    /// A window.
    Win "win",
    /// A file.
    File "file",
    /// Points to a communicator that is made or freed.
    CommPointer "*comm",
    /// Points to a window that is made or freed.
    WinPointer "*win",
    /// Points to a file that is made or freed.
    FilePointer "*file",
    /// Points to a session that is opened or closed.
    SessionPointer "*session",
    /// Points to a request, or to an array of them.
    Requests "*request",
    /// The length of that array.
    RequestCount "requests",
    /// Points to a matched message.
    Message "*message",
    /// Points to one status.
    Status "*status",
    /// Points to a status for each request.
    Statuses "*statuses",
    /// Points to whether anything was found or done.
    Flag "*flag",
    /// Points to the index of the request that completed, or to an array of them.
    Indices "*index",
    /// Points to the length of that array.
    IndexCount "*indices",
    /// That of `MPI_Pcontrol`.
    Level "level",
}

/// What a call does, and what its arguments mean.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shape {
    /// What it does.
    pub operation: Operation,
    /// When it does that.
    pub form: Form,
    /// Whether its counts are 64 bits wide.
    pub large_counts: bool,
    /// The number of its parameters.
    pub arity: usize,
    positions: [Option<u8>; ROLES.len()],
}

impl Shape {
    /// The shape of a call with these parameters.
    pub const fn new(operation: Operation, form: Form, large_counts: bool, roles: &[Role]) -> Self {
        let (mut positions, mut at) = ([None; ROLES.len()], 0);
        while at < roles.len() {
            positions[roles[at] as usize] = Some(at as u8);
            at += 1;
        }
        Self { operation, form, large_counts, arity: roles.len(), positions }
    }

    /// Which parameter has this role.
    #[inline(always)]
    pub fn position(&self, role: Role) -> Option<usize> {
        self.positions[role as usize].map(usize::from)
    }
}

/// One MPI function.
#[derive(Clone, Debug)]
pub struct Function {
    /// Its C name, without `_c`.
    pub name: String,
    /// What it does.
    pub operation: Operation,
    /// When it does that.
    pub form: Form,
    /// Its parameters.
    pub parameters: Vec<Role>,
    /// Whether MPI 4 gives it a large-count twin, ending in `_c`.
    pub has_large_twin: bool,
}

impl Function {
    fn new(name: String, operation: Operation, form: Form, parameters: &str, large: bool) -> Self {
        let role = |word| ROLES.iter().find(|role| role.1 == word).expect("a known role").0;
        let parameters = parameters.split_whitespace().map(role).collect();
        Self { name, operation, form, parameters, has_large_twin: large }
    }
}

/// One name under which a function can be called.
#[derive(Clone, Debug)]
pub struct Symbol {
    /// The name in the symbol table.
    pub name: String,
    /// The function's place in [`functions`].
    pub function_index: usize,
    /// The function.
    pub function: &'static Function,
    /// The shape of a call by this name.
    pub shape: Shape,
}

/// All functions.
pub fn functions() -> &'static [Function] {
    static FUNCTIONS: LazyLock<Vec<Function>> = LazyLock::new(rows::functions);
    &FUNCTIONS
}

/// All their names. `PMPI_` ones are there because Fortran bindings call those directly.
#[inline]
pub fn symbols() -> &'static [Symbol] {
    static SYMBOLS: LazyLock<Vec<Symbol>> = LazyLock::new(|| {
        let mut symbols = Vec::new();
        for (function_index, function) in functions().iter().enumerate() {
            let mut names = vec![(function.name.clone(), false)];
            if function.has_large_twin {
                names.push((format!("{}_c", function.name), true));
            }
            // Open MPI 4 has the persistent collectives as an extension.
            if let (Operation::Collective(_), Form::Persistent) =
                (function.operation, function.form)
            {
                names.push((function.name.replacen("MPI_", "MPIX_", 1), false));
            }
            for (name, large_counts) in names {
                let shape = Shape::new(
                    function.operation,
                    function.form,
                    large_counts,
                    &function.parameters,
                );
                for name in [format!("P{name}"), name] {
                    symbols.push(Symbol { name, function_index, function, shape });
                }
            }
        }
        symbols
    });
    &SYMBOLS
}
