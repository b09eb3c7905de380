//! Compares our declarations with the library's headers, by compiling assertions about them.

use std::fmt::Write;
use std::process::Command;

use super::constants;
use super::functions::{Reading, Writing};
use crate::otf2::read::{definitions, events};

/// `has` holds if a function has these types, and `begins` if it has these and perhaps more.
/// Every pointer counts as `void *`, and every enumeration as `int`.
const PRELUDE: &str = "
#include <otf2/otf2.h>
#include <tuple>
#include <type_traits>
using namespace std;
template <class T> using plain =
    conditional_t<is_pointer_v<T>, void *, conditional_t<is_enum_v<T>, int, T>>;
template <class F> struct types;
template <class R, class... A> struct types<R (*)(A...)> { using list = tuple<plain<R>, plain<A>...>; };
template <class F, class... T> constexpr bool has = is_same_v<typename types<F>::list, tuple<T...>>;
template <class F, class... T, size_t... I> constexpr bool first(index_sequence<I...>) {
    return (is_same_v<tuple_element_t<I, typename types<F>::list>, T> && ...);
}
template <class F, class... T> constexpr bool begins = first<F, T...>(index_sequence_for<T...>());
static_assert(begins<OTF2_ErrorCallback, int, void *, void *, uint64_t, void *, int>);
static_assert(begins<OTF2_PreFlushCallback, uint8_t>);
static_assert(sizeof(OTF2_FlushCallbacks) == 16 && offsetof(OTF2_FlushCallbacks, otf2_pre_flush) == 0);
static_assert(sizeof(OTF2_AttributeValue) == 8 && sizeof(OTF2_MetricValue) == 8);
";

fn in_c(types: &[&str]) -> String {
    let one = |name: &&str| match *name {
        "c_int" => "int".into(),
        "i64" => "int64_t".into(),
        _ if name.starts_with('u') => format!("uint{}_t", &name[1..]),
        _ if name.starts_with('*') || *name == "Handle" => "void *".into(),
        _ => panic!("{name} has no C spelling"),
    };
    types.iter().map(one).collect::<Vec<String>>().join(", ")
}

#[test]
fn our_declarations_are_those_of_the_headers() {
    let mut source = PRELUDE.to_owned();
    let mut claim = |claim: String| writeln!(source, "static_assert({claim});").unwrap();
    for (name, value) in constants::ALL {
        claim(format!("(uint64_t)OTF2_{name} == {value}ull"));
    }
    for (name, types) in Reading::SIGNATURES.iter().chain(Writing::SIGNATURES) {
        claim(format!("has<decltype(&OTF2_{name}), {}>", in_c(types)));
    }
    for (reader, callbacks) in
        [("GlobalDefReader", definitions::callbacks(true)), ("EvtReader", events::callbacks())]
    {
        claim(format!("has<decltype(&OTF2_{reader}Callbacks_New), void *>"));
        claim(format!("has<decltype(&OTF2_{reader}Callbacks_Delete), void, void *>"));
        for callback in callbacks {
            let (record, types) = (callback.record, in_c(callback.parameters));
            claim(format!("begins<OTF2_{reader}Callback_{record}, int, {types}>"));
            let setter = format!("OTF2_{reader}Callbacks_Set{record}Callback");
            claim(format!("has<decltype(&{setter}), int, void *, void *>"));
        }
    }

    let file = tempfile::Builder::new().suffix(".cpp").tempfile().unwrap();
    std::fs::write(&file, source).unwrap();
    let compiler =
        Command::new("g++").args(["-std=c++17", "-fsyntax-only"]).arg(file.path()).output();
    let output = compiler.expect("this test needs g++ and libotf2's headers");
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
}
