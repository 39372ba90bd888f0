//! The compiler keeps the dependencies between crates one-way. This does the same for the modules within each.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

/// A module's path from its crate's root.
type Module = Vec<String>;

/// The code of each module, without comments and tests.
fn read_modules(folder: &Path, parent: &[String], modules: &mut BTreeMap<Module, String>) {
    for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
        let name = path.file_stem().unwrap().to_str().unwrap().to_owned();
        let module = [parent, std::slice::from_ref(&name)].concat();
        if path.is_dir() {
            read_modules(&path, &module, modules);
        } else if path.extension().unwrap() == "rs" && name != "tests" {
            let text = fs::read_to_string(&path).unwrap();
            let code = text.split("#[cfg(test)]\nmod tests {").next().unwrap().lines();
            let code: String = code
                .filter(|line| !line.trim_start().starts_with("//"))
                .map(|line| format!("{} ", line.trim()))
                .collect();
            modules.insert(if name == "lib" { Vec::new() } else { module }, code.replace("$crate", ""));
        }
    }
}

/// The paths that `text` starts with: `a::{b::c, d}` has two.
fn paths(text: &str) -> Vec<Vec<&str>> {
    let (start, rest) =
        text.split_at(text.find(|c: char| !c.is_alphanumeric() && !"_:".contains(c)).unwrap());
    let items: Vec<&str> = match rest.strip_prefix('{').filter(|_| start.ends_with("::")) {
        Some(group) => group
            .split('}')
            .next()
            .unwrap()
            .split(',')
            .map(str::trim)
            .filter(|item| !item.is_empty())
            .collect(),
        None => vec![""],
    };
    items
        .into_iter()
        .map(|item| start.split("::").chain(item.split("::")).filter(|part| !part.is_empty()).collect())
        .collect()
}

fn uses(module: &Module, modules: &BTreeMap<Module, String>) -> BTreeSet<Module> {
    let code = &modules[module];
    let starts = ["crate::", "super::", "self::"].into_iter().flat_map(|start| code.match_indices(start));
    let resolve = |path: Vec<&str>| {
        let mut target = module.clone();
        for part in path {
            match part {
                "crate" => target.clear(),
                "super" => drop(target.pop()),
                "self" => {}
                name => target.push(name.to_owned()),
            }
        }
        // A name that the crate's root re-exports stands for the module that it comes from.
        if let [name, ..] = &target[..]
            && !modules.contains_key(&target[..1])
        {
            let root = &modules[&Vec::new()];
            let mut exported =
                root.match_indices("pub use ").flat_map(|(at, start)| paths(&root[at + start.len()..]));
            let source = exported.find(|path| path.last() == Some(&name.as_str())).unwrap();
            target = source.into_iter().filter(|part| *part != "self").map(str::to_owned).collect();
        }
        while !modules.contains_key(&target) {
            target.pop();
        }
        target
    };
    starts.flat_map(|(at, _)| paths(&code[at..])).map(resolve).filter(|target| target != module).collect()
}

/// Follows every use from the last module of `path`. `cleared` has those from which no cycle can be reached.
fn walk<'a>(
    graph: &'a BTreeMap<&Module, BTreeSet<Module>>,
    path: &mut Vec<&'a Module>,
    cleared: &mut BTreeSet<&'a Module>,
) {
    for used in graph.get(path.last().unwrap()).into_iter().flatten() {
        let is_cycle = path.contains(&used);
        path.push(used);
        assert!(
            !is_cycle,
            "{}",
            path.iter().map(|module| module.join("::")).collect::<Vec<_>>().join(" uses ")
        );
        if !cleared.contains(used) {
            walk(graph, path, cleared);
        }
        cleared.extend(path.pop());
    }
}

#[test]
fn no_module_depends_on_itself_through_others() {
    for folder in ["src", "crates/model/src", "crates/store/src", "crates/admin/src"] {
        let mut modules = BTreeMap::new();
        read_modules(&Path::new(env!("CARGO_MANIFEST_DIR")).join(folder), &[], &mut modules);
        let graph: BTreeMap<&Module, BTreeSet<Module>> =
            modules.keys().skip(1).map(|module| (module, uses(module, &modules))).collect();
        assert!(graph.values().flatten().count() > 10, "{folder}");
        let mut cleared = BTreeSet::new();
        graph.keys().for_each(|module| walk(&graph, &mut vec![module], &mut cleared));
    }
}
