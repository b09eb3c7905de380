//! The topology file, as people write it.

use rankle_topology::HostGroups;

const FILE: &str = r#"levels = ["site", "rack"]

[hosts]
"*" = ["elsewhere", 0]
"n*" = ["turin", "spare"]
"N[01-16]" = ["turin", "r1"]
n07 = ["turin", "moved"]
login.chicago.org = ["chicago", "r1"]
"*.chicago.org" = ["chicago", "r2"]
"#;

#[test]
fn the_closest_entry_gives_a_hosts_groups_however_the_file_was_saved() {
    let utf16 = format!("\u{feff}{FILE}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let windows = format!("\u{feff}{}", FILE.replace('\n', "\r\n")).into_bytes();
    for bytes in [FILE.into(), windows, utf16] {
        let file = HostGroups::parse(&bytes).unwrap();
        assert_eq!(file.levels(), ["site", "rack"]);
        for (host, groups) in [
            ("gpu1", ["elsewhere", "0"]),
            ("n17", ["turin", "spare"]),
            ("n16", ["turin", "r1"]),
            ("N02.Turin.org", ["turin", "r1"]),
            ("n07.turin.org", ["turin", "moved"]),
            ("login", ["chicago", "r1"]),
            ("login.turin.org", ["elsewhere", "0"]),
            ("n17.chicago.org", ["chicago", "r2"]),
        ] {
            assert_eq!(file.groups_of(host).unwrap(), groups, "{host}");
        }
    }
}

#[test]
fn a_host_without_one_clear_entry_is_an_error() {
    let file = b"levels = 'site'\n[hosts]\n'n[1-5]' = 'a'\n'n[5-9]' = 'b'\n'n[9-12]' = 'b'";
    let file = HostGroups::parse(file).unwrap();
    assert_eq!(file.groups_of("n9").unwrap(), ["b"]);
    let error = |host| file.groups_of(host).unwrap_err().to_string();
    assert!(error("n5").contains("fits both \"n[1-5]\" and \"n[5-9]\""), "{}", error("n5"));
    assert_eq!(
        error("m1"),
        "the topology file does not list the host m1; \
         add its groups under [hosts]: \"m1\" = [\"site\"]"
    );
}

#[test]
fn a_fault_is_told_with_its_line_and_a_remedy() {
    for (old, new, what, help) in [
        (FILE, "", "line 1: there are no levels", "levels = ["),
        (FILE, "levels = []", "there are no hosts", "under [hosts]"),
        (FILE, "levels = []\nhosts = ['a']", "line 2: hosts is not a table", "under [hosts]"),
        ("[hosts]", "[host]", "line 3: the key host is unknown", "levels and [hosts]"),
        ("\"n*\"", "n*", "line 5: `n* = [\"turin\", \"spare\"]` is not TOML", "in quotes"),
        ("\"rack\"", "\"Node\"", "line 1: there is a level \"Node\" already", "detected"),
        ("\"rack\"", "\"site\"", "there is a level \"site\" already", "its own name"),
        (", \"spare\"", "", "line 5: \"n*\" has too few groups", "[\"site\", \"rack\"]"),
        (", 0", ", 0, 1", "line 4: \"*\" has too many groups", "one for each"),
        ("\"spare\"", "\" \"", "line 5: \" \" is no name", "such as"),
        ("01-16", "16-01", "line 6: \"N[16-01]\" names no hosts", "rising numbers"),
    ] {
        let bad = HostGroups::parse(FILE.replace(old, new).as_bytes()).unwrap_err();
        assert!(bad.what.contains(what) && bad.help.contains(help), "{bad}");
    }
}

#[test]
fn an_endless_file_is_refused() {
    let bad = HostGroups::read("/dev/zero".as_ref()).unwrap_err();
    assert_eq!(bad.what, "cannot read the topology file /dev/zero: it is larger than 16 MiB");
}
