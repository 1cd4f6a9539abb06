//! What is read from a configuration before an engine sees it.

use std::collections::BTreeMap;
use std::path::Path;

use tfacc_engine::internal::Inspection;
use tfacc_engine::{Options, required_providers};
use tfacc_peers::{Trial, plain};
use tfacc_value::{Marks, Value};

use crate::project::{Project, block_on};

pub fn trials() -> Vec<Trial> {
    plain![
        inspection_passes_over_errors_and_refused_features,
        inspection_names_a_module_outside_the_root,
        inspection_gives_variables_the_engines_values,
        inspection_finds_the_engines_providers_in_the_corpus,
    ]
}

fn project(config: &str) -> Project {
    let mut project = Project::new();
    project.configure(config);
    project
}

fn inspection_passes_over_errors_and_refused_features() {
    let project = project(
        r#"terraform {
          backend "s3" {}
          required_providers { pets = { source = "Acme/Zoo", version = "~> 1" } }
        }
        unheard_of {}
        resource "pets_cat" "a" {
          provisioner "file" {}
        }
        resource "terraform_data" "b" {}
        module "local" { source = "./m" }
==> only.tofu
        check "c" {
          data "other_thing" "a" { provider = tls.west }
        }
==> .hidden.tf
        resource "hidden_thing" "a" {}
==> m/main.tf
        provider "time" {}
        module "again" { source = "../m" }
==> m/broken.tf
        {"#,
    );
    let found = Inspection::of(project.root());
    assert_eq!(Vec::from_iter(found.providers.keys()), ["time", "tls", "zoo"]);
    assert_eq!(Vec::from_iter(&found.providers["zoo"].sources), ["acme/zoo"]);
    assert_eq!(found.providers["zoo"].versions, ["~> 1"]);
    assert_eq!(Vec::from_iter(&found.provisioners), ["file"]);
    assert!(found.has_backend && found.has_modules && found.has_aliases && found.partial);
    assert_eq!(found.stray_module, None);
}

fn inspection_names_a_module_outside_the_root() {
    let found = Inspection::of(project(r#"module "m" { source = "./a/../../b" }"#).root());
    assert_eq!(found.stray_module.as_deref(), Some(Path::new("../b")));
    assert!(!found.has_backend && !found.has_aliases && !found.partial);
}

fn inspection_gives_variables_the_engines_values() {
    let project = project(
        r#"variable "overridden" { default = 1 }
        variable "in_files" { type = number }
        variable "given" { sensitive = true }
==> a_override.tf
        variable "overridden" { default = 2 }
==> terraform.tfvars
        in_files = "1"
        given    = 1
==> .auto.tfvars
        in_files = "3""#,
    );
    let given = BTreeMap::from([("given".to_owned(), Value::from(4))]);
    let values = Inspection::of(project.root()).variable_values(project.root(), &given);
    assert_eq!(values["overridden"], Value::from(2));
    assert_eq!(values["in_files"], Value::from(3));
    assert_eq!(values["given"], Value::from(4).with_marks(Marks::SENSITIVE));
    let options = Options::new().variable("given", 4);
    for (name, value) in values {
        let evaluated = block_on(project.engine.evaluate(&format!("var.{name}"), &options));
        assert_eq!(evaluated.into_result().unwrap(), value, "{name}");
    }
}

fn inspection_finds_the_engines_providers_in_the_corpus() {
    let mut with_providers = 0;
    for case in tfacc_peers::workspace().join("tests/conformance/lifecycle").read_dir().unwrap() {
        let root = case.unwrap().path().join("1");
        let found = Inspection::of(&root);
        for source in required_providers(&root) {
            let name = source.rsplit('/').next().unwrap();
            assert!(found.providers.contains_key(name), "{} needs {name}", root.display());
            with_providers += 1;
        }
    }
    assert!(with_providers > 0);
}
