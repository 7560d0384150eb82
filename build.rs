//! Embeds the checked-in PTX of each kernel source, unless it is stale or too new for JetPack 5.

use std::fmt::Write;
use std::path::Path;
use std::{env, fs};

use sha2::{Digest, Sha256};

const NEWEST_ISA: (u32, u32) = (7, 4);

fn main() {
    println!("cargo::rerun-if-changed=kernels");
    // A file that is added to the page must be embedded too.
    println!("cargo::rerun-if-changed=src/web/page");
    let output = Path::new(&env::var_os("OUT_DIR").expect("cargo sets it")).join("modules.rs");
    let written = modules(Path::new("kernels"))
        .and_then(|table| fs::write(output, table).map_err(|error| error.to_string()));
    if let Err(problem) = written {
        println!("cargo::error={problem}");
    }
}

/// The Rust source of a table with one `Module` for each `.cu` file in `folder`.
fn modules(folder: &Path) -> Result<String, String> {
    let entries = fs::read_dir(folder).map_err(|error| format!("{}: {error}", folder.display()))?;
    let mut sources: Vec<_> = entries.flatten().map(|entry| entry.path()).collect();
    sources.retain(|path| path.extension().is_some_and(|extension| extension == "cu"));
    sources.sort();
    let mut table = String::from("&[\n");
    for source in sources {
        let ptx = checked_ptx(&source).map_err(|why| format!("{why}. Run scripts/make-ptx."))?;
        let entries = ptx.lines().filter_map(|line| line.strip_prefix(".visible .entry "));
        let kernels: Vec<_> = entries.filter_map(|entry| entry.split('(').next()).collect();
        let _ = writeln!(table, "Module {{ kernels: &{kernels:?}, ptx: c{ptx:?} }},");
    }
    Ok(table + "]")
}

fn checked_ptx(source: &Path) -> Result<String, String> {
    let path = source.with_file_name("ptx").join(source.file_name().unwrap_or_default());
    let path = path.with_extension("ptx");
    let ptx = read(&path)?;
    let hash = Sha256::digest(with_includes(source)?);
    let hash: String = hash.iter().map(|byte| format!("{byte:02x}")).collect();
    if !ptx.lines().next().is_some_and(|line| line.ends_with(&hash)) {
        return Err(format!("{} was not made from this {}", path.display(), source.display()));
    }
    let version = ptx.lines().find_map(|line| line.strip_prefix(".version ")).unwrap_or("unknown");
    let numbers = version.split_once('.').and_then(|(a, b)| a.parse().ok().zip(b.parse().ok()));
    if numbers.is_none_or(|numbers: (u32, u32)| numbers > NEWEST_ISA) {
        let (path, (major, minor)) = (path.display(), NEWEST_ISA);
        return Err(format!("{path} has ISA {version}, and JetPack 5 ends at {major}.{minor}"));
    }
    Ok(ptx)
}

/// The text that scripts/make-ptx hashes: the file, then each file that it includes.
fn with_includes(source: &Path) -> Result<String, String> {
    let text = read(source)?;
    let names = text.lines().filter_map(|line| line.strip_prefix("#include \"")?.split('"').next());
    let included = names.map(|name| with_includes(&source.with_file_name(name)));
    Ok(text.clone() + &included.collect::<Result<String, _>>()?)
}

fn read(path: &Path) -> Result<String, String> {
    fs::read_to_string(path).map_err(|error| format!("{}: {error}", path.display()))
}
