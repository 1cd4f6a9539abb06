//! The import step.

use std::fs;

use tfacc::prelude::*;

use crate::support::{fails, faulty, file, passes, trials};

trials! {
    each_engine:
        every_way_of_importing, a_wrong_attribute_fails, order_matters_in_a_list_only, ignoring_name_does_not_hide_name_prefix,
        a_missing_object_is_an_error, a_persisted_import_is_torn_down, an_id_stays_text;
}

const A: &str = "faulty_file.a";

fn every_way_of_importing(engine: &str) {
    passes(
        faulty(engine)
            .step(apply(file("a", "content = \"x\"") + &file("b", "content = faulty_file.a.content")))
            .step(import(A).expect("faulty_file.a.content", "x"))
            .step(
                import(A)
                    .id_with(|state| state.string("faulty_file.b.path"))
                    .unverified()
                    .expect("faulty_file.a.path", "b"),
            )
            .step(import(A).by_block().id_from("path").plans(A, NoOp))
            .step(
                import(A)
                    .by_identity()
                    .only_on("terraform >= 1.12")
                    .expect("identity.faulty_file.a.path", "a"),
            )
            .step(import(A).by_block().persist())
            .step(plan(file("a", "content = \"x\"") + &file("b", "content = faulty_file.a.content"))),
    );
}

fn a_wrong_attribute_fails(engine: &str) {
    let made = || faulty(engine).step(apply(file("a", "content = \"right\"; on_import = \"wrong_content\"")));
    fails(
        made().step(import(A).ignore("content")).step(import(A)),
        &["step 3/3", "differs from the state", "in the state: \"right\"", "imported: \"wrong\""],
    );
    fails(
        made().step(import(A).by_block().ignore("content")),
        &["changes it, besides importing it", "content = \"wrong\" -> \"right\""],
    );
}

fn order_matters_in_a_list_only(engine: &str) {
    let reversing = |what: &str| {
        apply(file(
            "a",
            &format!("tags = [\"x\", \"y\"]; items = [\"x\", \"y\"]; on_import = \"reversed_{what}\""),
        ))
    };
    fails(
        faulty(engine).step(reversing("tags")).step(import(A)).step(reversing("items")).step(import(A)),
        &["step 4/4", "items[0]"],
    );
}

fn ignoring_name_does_not_hide_name_prefix(engine: &str) {
    let case = faulty(engine)
        .step(apply(file("a", "name_prefix = \"p-\"")))
        .step(import(A).ignore("name_prefix"))
        .step(import(A).ignore("name"));
    fails(case, &["step 3/3", "name_prefix\n      in the state: \"p-\""]);
}

fn a_missing_object_is_an_error(engine: &str) {
    let case = faulty(engine)
        .step(apply(file("a", "")))
        .step(import(A).id("absent").fails_with("non-existent"))
        .step(import("faulty_file.b"));
    fails(case, &["step 3/3", "there is nothing to compare the import with"]);
}

fn a_persisted_import_is_torn_down(engine: &str) {
    let forget = "removed {\n  from = faulty_file.a\n  lifecycle { destroy = false }\n}";
    passes(
        faulty(engine)
            .step(apply(file("a", "")))
            .step(apply(forget).plans(A, Forget))
            .step(import(A).config(file("a", "")).id("a").persist())
            .step(plan(file("a", "")))
            .after_destroy(|_| if fs::exists("a")? { Err("a is left".into()) } else { Ok(()) }),
    );
}

fn an_id_stays_text(engine: &str) {
    let config = r#"resource "faulty_file" "a" { path = "-x $${y} %%{z} \"q\" \\ é" }"#;
    passes(faulty(engine).step(apply(config)).step(import(A)).step(import(A).by_block()));
}
