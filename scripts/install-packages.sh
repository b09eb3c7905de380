#!/bin/bash
# install-packages.sh demo|test|page|lint|bench|install|debian|programs|slurm...
#
# Installs the system packages that these purposes need and the machine lacks, on Debian and Ubuntu.
# Elsewhere, or without the right to install, it names them and fails.
set -euo pipefail
PATH=$PATH:/usr/sbin:/sbin

# shellcheck source=/dev/null
distribution=$(. /etc/os-release 2>/dev/null && echo "${ID:-} ${ID_LIKE:-}") || true
missing=()

# need PACKAGES CHECK...: the packages are missing unless the check succeeds.
need() {
    local package packages=$1
    shift
    "$@" >/dev/null 2>&1 </dev/null && return
    for package in $packages; do
        [[ " ${missing[*]} " == *" $package "* ]] || missing+=("$package")
    done
}

has() { command -v "$1"; }
finds_mpi_h() { "$1" -E -include mpi.h -x c /dev/null; }

need_compiler() { need "gcc libc6-dev" cc -E -include stdio.h -x c /dev/null; }

need_clang() { need "clang libomp-dev" clang -fopenmp -E -include omp-tools.h -x c /dev/null; }

need_venv() { need "python3 python3-venv" python3 -c 'import ensurepip'; }

need_node() {
    need nodejs has node
    need npm has npm
}

need_mpich() {
    need mpich has mpirun.mpich
    need libmpich-dev finds_mpi_h mpicc.mpich
}

need_applications() {
    need openmpi-bin has mpirun.openmpi
    need libopenmpi-dev finds_mpi_h mpicc.openmpi
    need lammps has lmp
    need lammps-examples test -f /usr/share/lammps/examples/melt/in.melt
    need hpcc has hpcc
}

need_other_tracers() {
    need eztrace has eztrace
    need otf2-tools has otf2-print
    need libopen-trace-format2-dev cc -E -include otf2/otf2.h -x c /dev/null
    # Debian 12's package imports six, but does not depend on it.
    need "python3-otf2 python3-six" /usr/bin/python3 -c 'import otf2'
    need pajeng has pj_dump
    need libsimgrid-dev has smpicc
}

for_demo() {
    # Any MPI will do.
    need openmpi-bin has mpirun
}

for_test() {
    need_applications
    need_other_tracers
    need_venv
    need_mpich
    need g++ has g++
    need zstd has zstd
    need gfortran has gfortran
    need_clang
    need binutils has objcopy
    need iproute2 has ip
    need procps has sysctl
    need hostname has hostname
    need mount has mount
    need util-linux has unshare
    need vde-switch has vde_switch
    need vde-wirefilter has wirefilter
    need openssh-server has sshd
    need openssh-client has ssh
    need libhypre-dev test -f /usr/include/hypre/HYPRE.h
    need "pocl-opencl-icd ocl-icd-libopencl1" test -f /etc/OpenCL/vendors/pocl.icd
    need cmake has cmake
    need pkgconf has pkg-config
    need man-db has man
}

for_install() {
    for_demo
    need_venv
    need git has git
    need gfortran has gfortran
    need cmake has cmake
    need util-linux has setpriv
}

for_debian() {
    need debootstrap has debootstrap
    need git has git
    need util-linux has unshare
}

for_programs() {
    need python3 has python3
    need openmpi-bin has mpirun.openmpi
    need quantum-espresso has pw.x
    need quantum-espresso-data test -d /usr/share/espresso/pseudo
    need gromacs has gmx_mpi
    need nwchem-openmpi has nwchem.openmpi
}

for_slurm() {
    need_mpich
    need openmpi-bin has mpirun.openmpi
    need libopenmpi-dev finds_mpi_h mpicc.openmpi
    need slurmctld has slurmctld
    need slurmd has slurmd
    need slurm-client has srun
    need munge has munged
    need iproute2 has ip
    need util-linux has unshare
}

for_page() {
    need_node
    if [[ $distribution == *ubuntu* ]]; then
        need chromium-browser has chromium
    else
        need chromium has chromium
    fi
}

for_lint() {
    need_node
    need_venv
    need shellcheck has shellcheck
}

for_bench() {
    need_applications
    need_mpich
    need python3 has python3
    need_clang
    need_other_tracers
    need zstd has zstd
    need iproute2 has ip
    need procps has sysctl
    need vde-switch has vde_switch
    need vde-wirefilter has wirefilter
    need libhypre-dev test -f /usr/include/hypre/HYPRE.h
    need borgbackup has borg
    need restic has restic
    need g++ has g++
    need linux-perf has perf
    need libdnnl-dev cc -E -include dnnl.h -x c /dev/null
    need libopencv-imgproc-dev test -f /usr/include/opencv4/opencv2/imgproc.hpp
    need "libstarpu-dev pkgconf" sh -c 'pkg-config --list-all | grep -q ^starpu-1'
    need time test -x /usr/bin/time
}

find_missing() {
    missing=()
    need_compiler
    for purpose in "$@"; do "for_$purpose"; done
}

give_up() {
    echo "error: missing packages: ${missing[*]}" >&2
    echo "  help:  $1" >&2
    exit 1
}

find_missing "$@"
[ ${#missing[@]} -gt 0 ] || exit 0

[[ $distribution == *debian* || $distribution == *ubuntu* ]] ||
    give_up "these are Debian's names; install your distribution's equivalents and try again"
by_hand="ask an administrator to run: apt-get install ${missing[*]}"
sudo=()
if [ "$(id -u)" != 0 ]; then
    has sudo >/dev/null || give_up "$by_hand"
    sudo=(sudo)
fi

echo "Installing with ${sudo[*]:+sudo }apt-get: ${missing[*]}"
apt=("${sudo[@]}" env DEBIAN_FRONTEND=noninteractive apt-get -q -o DPkg::Lock::Timeout=120)
"${sudo[@]}" true || give_up "$by_hand"
# One unreachable third-party source fails the update, yet the packages may still install.
"${apt[@]}" update || true
"${apt[@]}" install -y --no-install-recommends "${missing[@]}" || give_up "$by_hand"

find_missing "$@"
[ ${#missing[@]} -eq 0 ] || give_up "they are installed but do not work; see the checks in $0"
