//! `tilewatch selftest` as a user runs it, and programs that must not compile.

mod selftest;
#[path = "../support/mod.rs"]
mod support;

#[test]
#[ignore = "trybuild compiles every dependency again; tests/long/ops-misuse runs this"]
fn misuse_does_not_compile() {
    trybuild::TestCases::new().compile_fail("tests/ops/misuse/*.rs");
}
