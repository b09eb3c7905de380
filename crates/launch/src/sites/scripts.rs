//! What runs on the hosts, in POSIX shell. A script fails with its cause as its last line of errors.
//!
//! A site's staged files and its recording lie in a hidden folder within its own. On each host a link
//! in `/tmp` leads there, whose plain path passes unharmed through launchers and `LD_PRELOAD`.

use std::net::IpAddr;

use rankle_mpi::traffic;
use rankle_trace::folder::RUN_VARIABLE;

use super::description::Program;
use super::ssh::quoted;
use super::{Launch, Place};

/// Each process of a job has its site's mark in this variable.
pub const MARK_VARIABLE: &str = "RANKLE_LAUNCH";
pub const AGENT: &str = "librankle_agent.so";
pub const START: &str = "start";
pub const TOPOLOGY: &str = "topology.toml";
pub const PROGRAM_FOLDER: &str = "bin";
pub const INPUT_FOLDER: &str = "in";
pub const RUN_FOLDER: &str = "run";
/// What is not newer than this file is no work of the job.
const BEGUN: &str = "begun";
/// Beside the remote shell. It names a host on which the launcher's daemon could not start, or is lost.
pub const FAILED: &str = "failed";

/// Ends the processes with this mark: those that are asked get three seconds.
pub fn end_processes(mark: &str) -> String {
    format!(
        r#"turn=0
while ids=$(grep -lsazx {MARK_VARIABLE}={mark} /proc/[0-9]*/environ | cut -d/ -f3) && [ -n "$ids" ] && [ $turn -lt 100 ]; do
    if [ $turn = 0 ]; then kill -TERM $ids; elif [ $turn -ge 30 ]; then kill -KILL $ids; fi 2>/dev/null
    turn=$((turn + 1))
    sleep 0.1
done
"#
    )
}

/// Only `*` and `?` keep their meaning.
fn pattern(text: &str) -> String {
    let parts = text.split_inclusive(['*', '?']).map(|part| match part.strip_suffix(['*', '?']) {
        Some("") => part.into(),
        Some(plain) => quoted(plain) + &part[plain.len()..],
        None => quoted(part),
    });
    format!("./{}", String::from_iter(parts))
}

impl Launch<'_> {
    fn link(&self, site_number: usize) -> String {
        format!("/tmp/{}", self.mark(site_number))
    }

    pub(super) fn start_path(&self, site_number: usize) -> String {
        format!("{}/{START}", self.link(site_number))
    }

    /// Sets `folder` and `work`, the hidden folder's name.
    fn names(&self, place: Place) -> String {
        let folder = &place.site.folder;
        let folder = match folder.strip_prefix("~/").or((folder == "~").then_some("")) {
            None if folder.starts_with('/') => quoted(folder),
            rest => format!("\"$HOME\"/{}", quoted(rest.unwrap_or(folder))),
        };
        format!("folder={folder} work=.{}\n", self.mark(place.number))
    }

    fn enter(&self, place: Place) -> String {
        self.names(place) + "cd \"$folder\" || exit\n"
    }

    fn exports(&self, place: Place) -> String {
        place
            .site
            .env
            .iter()
            .map(|(name, value)| format!("export {name}={}\n", quoted(value)))
            .collect()
    }

    fn program(&self, place: Place) -> String {
        match &place.site.program {
            Program::Installed(word) => word
                .strip_prefix("~/")
                .map_or(quoted(word), |rest| format!("\"$HOME\"/{}", quoted(rest))),
            Program::Staged(path) => {
                let name = path.file_name().unwrap_or_default().to_string_lossy();
                format!("{}/{PROGRAM_FOLDER}/{}", self.link(place.number), quoted(&name))
            }
        }
    }

    /// Of the hosts that share a file system, the one that makes the hidden folder gets its files.
    pub(super) fn check_script(&self, place: Place) -> String {
        format!(
            r#"{}for tool in tar timeout grep find ldd sleep; do
    command -v $tool >/dev/null || {{ echo "it lacks the command $tool" >&2; exit 1; }}
done
echo "name $(uname -n)"
echo "machine $(uname -m)"
echo "addresses $(hostname -I 2>/dev/null || ip -o address 2>/dev/null | tr '/\n' '  ')"
echo "mpi $({} --version 2>&1 </dev/null | head -n 3 | tr '\n' ' ')"
mkdir -p "$folder" && cd "$folder" || exit
echo "folder $(pwd -P)"
if mkdir -m 700 $work 2>/dev/null; then echo "owner yes"; elif [ ! -d $work ]; then mkdir $work; fi
"#,
            self.names(place),
            quoted(&self.job.launcher[0]),
        )
    }

    /// A file of the user's is replaced only once all have arrived whole, and only if it differs: it may
    /// be the original, or a link to that.
    pub(super) fn stage_script(&self, place: Place) -> String {
        format!(
            r#"{}cd $work && mkdir {INPUT_FOLDER} && tar -xof - && cd {INPUT_FOLDER} || exit
[ -f ../{START} ] || {{ echo "its files have not all arrived" >&2; exit 1; }}
touch -d '2 seconds ago' ../{BEGUN}
find . -type d -exec sh -c 'for it; do
    chmod u+rwx "$it" && [ -d "../../$it" ] || mkdir -m "$(stat -c %a "$it")" "../../$it" || exit
done' sh {{}} + && find . ! -type d -exec sh -c 'for it; do
    cmp -s "$it" "../../$it" || mv -fT "$it" "../../$it" || exit
done' sh {{}} +
"#,
            self.enter(place)
        )
    }

    /// Prints the libraries of the program.
    pub(super) fn verify_script(&self, place: Place) -> String {
        let (link, program) = (self.link(place.number), self.program(place));
        let agent = format!(
            "said=$(LD_PRELOAD={link}/{AGENT} /bin/sh -c : 2>&1) && [ -z \"$said\" ] ||\n    {{ echo \"the agent cannot be loaded:\" $said >&2; exit 1; }}\n"
        );
        format!(
            r#"{}ln -sT "$(pwd -P)/$work" {link} 2>/dev/null
[ -n "$(find {link} -maxdepth 0 -user "$(id -u)")" ] && [ {link} -ef $work ] || {{ echo "{link} cannot be made" >&2; exit 1; }}
{}{}program={program}
path=$(command -v -- "$program") && [ -f "$path" ] && [ -x "$path" ] || {{ echo "it has no program $program that can be run" >&2; exit 1; }}
ldd "$path" 2>&1
exit 0
"#,
            self.enter(place),
            if self.job.needs_agent() { &agent } else { "" },
            self.exports(place),
        )
    }

    /// `far` are the addresses of the other sites.
    pub(super) fn start_script(&self, place: Place, far: &[IpAddr]) -> String {
        let (job, link) = (self.job, self.link(place.number));
        let far = Vec::from_iter(far.iter().map(IpAddr::to_string)).join(",");
        let preload = format!(
            "{link}/{AGENT}${{LD_PRELOAD:+:$LD_PRELOAD}} ASAN_OPTIONS=${{ASAN_OPTIONS:+$ASAN_OPTIONS:}}verify_asan_link_order=0"
        );
        let injections = ["CUDA", "NVTX"]
            .map(|it| {
                format!("{it}_INJECTION64_PATH=\"${{{it}_INJECTION64_PATH:-{link}/{AGENT}}}\"")
            })
            .join(" ");
        let settings = [
            Some(format!("RANKLE_TOPOLOGY={link}/{TOPOLOGY}")),
            job.record.then(|| {
                format!(
                    "{RUN_VARIABLE}=\"$PWD/.{}/{RUN_FOLDER}\" {injections}",
                    self.mark(place.number)
                )
            }),
            // Every rank gets the agent from this script, so boost needs no roll call.
            job.boost.then(|| "RANKLE_BOOST=on RANKLE_BOOST_ROLL_CALL=off".into()),
            job.traffic_class.map(|class| {
                format!(
                    "{}={class} {}={}",
                    traffic::CLASS,
                    traffic::FAR_ADDRESSES.to_string_lossy(),
                    quoted(&far)
                )
            }),
        ];
        let settings =
            String::from_iter(settings.into_iter().flatten().map(|it| format!("export {it}\n")));
        let preload = if job.needs_agent() {
            format!("LD_PRELOAD={preload}\nexport LD_PRELOAD ASAN_OPTIONS\n")
        } else {
            String::new()
        };
        let args = String::from_iter(place.site.args.iter().map(|it| format!(" {}", quoted(it))));
        // A launcher starts the ranks of its own host without the remote shell.
        let (mark, start) = (self.mark(place.number), self.start_path(place.number));
        let again = quoted(&format!("{}exec /bin/sh {start}", self.setup(place)));
        let setup = format!(
            "[ \"${MARK_VARIABLE}\" = {mark} ] || exec env {MARK_VARIABLE}={mark} \"${{SHELL:-sh}}\" -c {again}\n"
        );
        format!(
            "{setup}cd -P {link}/.. || exit\n{}{settings}{preload}exec {}{args}\n",
            self.exports(place),
            self.program(place)
        )
    }

    /// It reads a line at each heartbeat.
    pub(super) fn guard_script(&self, place: Place) -> String {
        format!(
            "trap '' HUP PIPE\nwhile timeout {} sh -c 'read beat'; do :; done\n{}rm -f {}\n",
            self.job.silence_s,
            end_processes(&self.mark(place.number)),
            self.link(place.number)
        )
    }

    pub(super) fn run_script(&self, place: Place) -> String {
        format!("{}cd $work/{RUN_FOLDER} && tar -cf - .\n", self.enter(place))
    }

    /// Its first line has the number of each pattern that fits something, and its second how many files
    /// are older than the job.
    pub(super) fn outputs_script(&self, place: Place) -> String {
        let add = |(number, text): (usize, &String)| {
            format!(
                "for it in {}; do if [ -e \"$it\" ]; then set -- \"$@\" \"$it\"; fit=\"$fit {number}\"; fi; done\n",
                pattern(text)
            )
        };
        let patterns = String::from_iter(place.site.stage_out.iter().enumerate().map(add));
        format!(
            r#"{}set --
fit=
{patterns}echo "$fit"
[ $# = 0 ] && exit
printf '%s\0' "$@" | xargs -0 sh -c 'find -L "$@" -name ".rankle-*" -prune -o -type f ! -newer "$0" -print' $work/{BEGUN} | sort -u | wc -l
printf '%s\0' "$@" | tar -chf - --hard-dereference --exclude='./.rankle-*' --null -T -
"#,
            self.enter(place)
        )
    }

    pub(super) fn clear_script(&self, place: Place, with_work: bool) -> String {
        let work = if with_work { "rm -rf \"$folder/$work\"\n" } else { "" };
        format!("{}rm -f {}\n{work}", self.names(place), self.link(place.number))
    }

    /// What the launcher takes for ssh. It marks the daemons, and gives them their site's set-up.
    /// A launcher may name its daemon by the path here, and a site's MPI may lie elsewhere.
    pub(super) fn remote_shell_script(&self) -> String {
        let case = |(number, site): (usize, &super::Site)| {
            let names = Vec::from_iter(site.hosts.iter().map(|it| it.name.as_str())).join(" | ");
            let before = format!(
                "{}exec env {MARK_VARIABLE}={} \"$SHELL\" -c",
                self.setup(Place { host: &site.hosts[0], site, number }),
                self.mark(number)
            );
            format!("{names}) before={} ;;\n", quoted(&before))
        };
        let own_daemon = match self.job.launcher[0].contains('/') {
            true => "",
            false => {
                r#" -e 's,"?(/[^ ";]*/)(hydra_pmi_proxy|orted|prted)"? ,"$(command -v \2 || echo \1\2)" ,'"#
            }
        };
        format!(
            r#"#!/bin/sh
while [ "${{1#-}}" != "$1" ]; do shift; done
host=$1
shift
case $host in
{}*) echo "rankle: $host is not a host of the job" >&2; exit 1 ;;
esac
command=$(printf %s "$*" | sed -E{own_daemon} -e "s/'/'\\\\''/g")
{} "$host" "$before '$command'"
code=$?
case $code in 126 | 127 | 255) echo "$host" >"${{0%/*}}/{FAILED}" ;; esac
exit $code
"#,
            String::from_iter(self.job.sites.iter().enumerate().map(case)),
            Vec::from_iter(self.ssh_words().iter().map(|it| quoted(it))).join(" "),
        )
    }
}
