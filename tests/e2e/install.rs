//! `rankle install`, and building with what it leaves. `make check-install` tries the packages.

use std::fs;

use crate::support::*;

/// A lab with Rankle installed, and then moved to `moved`.
fn installed() -> Lab {
    let lab = Lab::new();
    lab.run([RANKLE, "install", "first"]).succeeds();
    fs::rename(lab.path("first"), lab.path("moved")).unwrap();
    let data = lab.path("data");
    lab.with("XDG_DATA_HOME", data).with("RANKLE_PREFIX", "")
}

fn check_counts(lab: &Lab, program: &str) {
    lab.remove("counts.store");
    let said = lab.run(argv![lab.path(program), 10]).succeeds().stdout;
    assert_eq!(said, "started after step 0, sum 55\n");
}

#[test]
fn cmake_links_c_and_fortran() {
    let lab = installed().with("FFLAGS", "-std=f2018");
    let prefix = format!("-DCMAKE_PREFIX_PATH={}", lab.path("moved").display());
    lab.run(argv!["cmake", "-S", source("examples/cmake"), "-B", "build", prefix]).succeeds();
    lab.run(["cmake", "--build", "build"]).succeeds();
    check_counts(&lab, "build/counts-c");
    check_counts(&lab, "build/counts-fortran");
}

#[test]
fn cmake_exports_a_library_that_uses_the_module() {
    let lab = installed();
    let library = "project(solver Fortran)
        find_package(Rankle REQUIRED)
        add_library(solver STATIC ${SOURCE})
        target_link_libraries(solver PRIVATE Rankle::fortran)
        install(TARGETS solver rankle_fortran EXPORT solver)
        install(EXPORT solver NAMESPACE solver:: DESTINATION lib/cmake FILE solver-config.cmake)";
    let program = "project(app Fortran)
        find_package(Rankle REQUIRED)
        find_package(solver REQUIRED)
        file(WRITE ${CMAKE_BINARY_DIR}/empty.f90)
        add_executable(app ${CMAKE_BINARY_DIR}/empty.f90)
        target_link_libraries(app solver::solver)";
    let prefix = lab.path("moved").display().to_string();
    let settings = [
        format!("-DCMAKE_INSTALL_PREFIX={prefix}"),
        format!("-Dsolver_DIR={prefix}/lib/cmake"),
        format!("-DSOURCE={}", source("examples/checkpoint/counts.f90").display()),
    ];
    for (folder, text, target) in [("solver", library, "install"), ("app", program, "all")] {
        fs::create_dir(lab.path(folder)).unwrap();
        let text = format!("cmake_minimum_required(VERSION 3.16)\n{text}\n");
        fs::write(lab.path(folder).join("CMakeLists.txt"), text).unwrap();
        lab.run(argv!["cmake", "-S", folder, "-B", folder, settings]).succeeds();
        lab.run(["cmake", "--build", folder, "--target", target]).succeeds();
    }
    check_counts(&lab, "app/app");
}

#[test]
fn pkg_config_and_the_command_name_the_moved_folder() {
    let lab = installed();
    let search = lab.path("moved/lib/pkgconfig");
    let lab = lab.with("PKG_CONFIG_PATH", search);
    for (compiler, file, flags) in [
        ("cc", "counts.c", "pkg-config --cflags --libs rankle"),
        ("cc", "counts.c", "moved/bin/rankle flags --c"),
        ("gfortran", "counts.f90", "moved/bin/rankle flags --fortran"),
    ] {
        let file = source(&format!("examples/checkpoint/{file}"));
        lab.run(argv!["sh", "-c", format!("{compiler} \"$0\" $({flags})"), file]).succeeds();
        check_counts(&lab, "a.out");
        let loaded = lab.run(["ldd", "a.out"]).succeeds().stdout;
        assert_contains(&loaded, &lab.path("moved/lib").display().to_string());
    }
    // The installed folder may be read-only.
    assert_eq!(lab.list("moved"), ["bin", "include", "lib", "share"]);
    assert_eq!(lab.list("data/rankle"), ["fortran"]);
}

#[test]
fn a_changed_fortran_module_leaves_the_earlier_one_to_its_programs() {
    let lab = installed();
    let flags = || lab.run(["moved/bin/rankle", "flags", "--fortran"]).succeeds().stdout;
    let before = flags();
    lab.run(["sh", "-c", "echo '! later' >>moved/include/rankle.f90"]).succeeds();
    assert_ne!(flags(), before);
    assert_eq!(lab.list("data/rankle/fortran").len(), 2);
}

#[test]
fn man_and_bash_read_their_files() {
    let lab = installed();
    for (page, option) in
        [("rankle", "srun rankle record -o run -- ./app "), ("rankle-checkpoint-save", "--method")]
    {
        let shown = lab.run(["man", "--warnings", "-M", "moved/share/man", page]).succeeds();
        assert_contains(&shown.stdout, option);
        assert_eq!(shown.stderr, "");
    }
    let script = ". moved/share/bash-completion/completions/rankle; complete -p rankle";
    assert_contains(&lab.run(["bash", "-c", script]).succeeds().stdout, "_rankle");
}

#[test]
fn it_installs_over_itself_but_not_over_a_later_release() {
    let lab = installed();
    lab.run(["moved/bin/rankle", "install", "moved"]).succeeds();
    fs::write(lab.path("moved/lib/rankle-release"), "999.0.0-rc1").unwrap();
    assert_contains(&lab.run([RANKLE, "install", "moved"]).exits(2).stderr, "later release");
    let refused = lab.run([RANKLE, "install", "moved/bin/rankle/below"]).exits(2);
    assert_contains(&refused.stderr, "give a folder of yours");
}
