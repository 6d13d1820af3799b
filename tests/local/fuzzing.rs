//! Feeds each parser seeded mutations of real input, in a process that may have 256 MiB.

use std::fs;
use std::path::Path;
use std::process::Command;

use coppice::git::{Mirror, Worktree};
use coppice::snapshot::{self, Snapshot};
use coppice::store::{Limits, Tree, archive};
use coppice::wire::{copy::Visit, run::Run, session::Folder};

use crate::harness::git::EVERY_KIND_OF_WORK;
use crate::harness::*;

#[test]
fn no_input_makes_a_parser_panic_run_out_of_memory_or_write_outside() {
    let t = Fixture::new();
    let slot = t.workspace("w", json!({"task": {"id": "1"}})).path().parent().unwrap().to_owned();
    t.run("w", &format!("{EVERY_KIND_OF_WORK}; cp ../coppice/run/command.v1.json ../run.json"));
    fs::copy(crate::sessions::folder(&t, "s", json!({}), "").join("session.json"), slot.join("session.json")).unwrap();
    let mut capped = Command::new("sh");
    capped.args(["-c", r#"ulimit -d 262144 && exec "$0" --exact fuzzing::capped --ignored --nocapture"#]);
    let report = stdout(capped.arg(std::env::current_exe().unwrap()).env("SLOT", slot).output().unwrap());
    println!("{}", report.lines().find(|line| line.contains("fuzzed")).unwrap());
}

fn mutate(rng: &mut fastrand::Rng, seed: &[u8]) -> Vec<u8> {
    const TOKENS: [&[u8]; 12] = [
        b"../",
        b"/",
        b"\0",
        b"{{",
        b"}}",
        b"[[[[[[[[",
        b"\"",
        b"-1",
        b"77777777777",
        b"18446744073709551615",
        b"\xff\xff\xff\xff",
        b"Li4v",
    ];
    let mut bytes = seed.to_vec();
    for _ in 0..rng.usize(1..4) {
        let (at, token) = (rng.usize(..=bytes.len()), *rng.choice(&TOKENS).unwrap());
        let end = bytes.len().min(at + token.len());
        match rng.u8(..8) {
            0 => bytes.truncate(at),
            1 => drop(bytes.drain(at..end)),
            2 => drop(bytes.splice(at..at, token.iter().copied())),
            3 | 4 => drop(bytes.splice(at..end, token.iter().copied())),
            _ => bytes[at..].iter_mut().take(1).for_each(|byte| *byte ^= 1 << rng.u8(..8)),
        }
    }
    bytes
}

/// Without this, nearly every mutation of a header would only fail its checksum.
fn mend_checksums(tar: &mut [u8]) {
    for block in tar.as_chunks_mut::<512>().0.iter_mut().filter(|block| block[257..].starts_with(b"ustar")) {
        block[148..156].fill(b' ');
        let sum: u32 = block.iter().map(|byte| u32::from(*byte)).sum();
        block[148..155].copy_from_slice(format!("{sum:06o}\0").as_bytes());
    }
}

#[test]
#[ignore = "not a test: the one above starts it under a memory cap"]
fn capped() {
    let Some(slot) = std::env::var_os("SLOT") else { return };
    let (slot, mut rng) = (Path::new(&slot), fastrand::Rng::with_seed(1));
    let rounds = if std::env::var_os("COPPICE_FAULTS").is_some() { 20_000 } else { 500 };
    coppice::git::isolate().unwrap();
    let worktree = Worktree::new(slot.into(), Mirror::open(slot.join("../../mirror").canonicalize().unwrap()).unwrap());
    let (mut tree, mut packed, scratch) = (Tree::new(Limits::SESSION), Vec::new(), slot.join("scratch"));
    snapshot::capture(&worktree, slot, &Default::default(), &mut tree)
        .and_then(|()| archive::write(&tree, &mut packed))
        .unwrap();
    archive::unpack(&packed[..], &slot.join("snapshot"), Limits::SESSION).unwrap();
    let file = |name: &str| fs::read(slot.join(name)).unwrap();

    let unpack = |packed: &[u8]| {
        coppice::files::remove_tree(&scratch).unwrap();
        let is_whole =
            archive::unpack(packed, &scratch.join("a/inside"), Limits { entries: 1000, bytes: 1 << 20 }).is_ok();
        assert!(["", "a"].iter().all(|dir| fs::read_dir(scratch.join(dir)).unwrap().count() == 1));
        is_whole
    };
    type Parser<'a> = &'a dyn Fn(Vec<u8>) -> bool;
    let visit = json!({"id": 1, "stage": {"ended": {"reason": "Completed", "message": "m", "exitCode": 0}}});
    let parsers: [(Vec<u8>, usize, Parser); 8] = [
        (b"a/{{task.id}}-{{ slug }}.{{name}}".into(), 1, &|bytes| {
            coppice::rules::template::branch_name(Some(&String::from_utf8_lossy(&bytes)), "n", "w", None).is_ok()
        }),
        (file("record.json"), 1, &|bytes| serde_json::from_slice::<coppice::slot::Record>(&bytes).is_ok()),
        (file("session.json"), 1, &|bytes| Folder::parse(&bytes).is_ok()),
        (file("run.json"), 1, &|bytes| serde_json::from_slice::<Run>(&bytes).is_ok()),
        (visit.to_string().into(), 1, &|bytes| serde_json::from_slice::<Visit>(&bytes).is_ok()),
        (file("snapshot/snapshot.json"), 1, &|bytes| {
            fs::write(slot.join("snapshot/snapshot.json"), bytes).unwrap();
            Snapshot::open(&slot.join("snapshot")).is_ok()
        }),
        (file("coppice/git/worktrees/workspace/index"), 5, &|bytes| {
            fs::write(slot.join("coppice/git/worktrees/workspace/index"), bytes).unwrap();
            worktree.deviation().is_ok()
        }),
        (zstd::decode_all(&packed[..]).unwrap(), 10, &|mut tar| {
            mend_checksums(&mut tar);
            unpack(&zstd::encode_all(&tar[..], 1).unwrap())
        }),
    ];
    let mut total = 0;
    for (index, (seed, cost, parse)) in parsers.iter().enumerate() {
        let accepted = (0..rounds / cost).filter(|_| parse(mutate(&mut rng, seed))).count();
        assert!(parse(seed.clone()) && accepted > 0, "parser {index} is never reached");
        total += rounds / cost;
    }
    println!("fuzzed {} parsers with {total} inputs", parsers.len());
}
