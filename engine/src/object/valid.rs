//! Whether a provider's plan keeps to the configuration.

use tfacc_value::{Attribute, Block, Error, Nesting, Step, Value};

use super::{Faults, Members, member, parts};
use crate::support::nothing;

/// Where `planned` departs from `config` in a way that Terraform calls an invalid plan.
pub fn plan_faults(schema: &Block, prior: &Value, config: &Value, planned: &Value) -> Vec<Error> {
    let mut faults = Faults::default();
    faults.object(Members::of(schema), prior, config, planned);
    faults.found
}

/// Equality in which all unknowns of one type are alike, since providers may drop refinements.
fn alike(a: &Value, b: &Value) -> bool {
    fn plain(value: &Value) -> Value {
        match () {
            () if value.is_wholly_known() => value.clone(),
            () if value.is_known() => value.map_children(|_, part| plain(part)),
            () => Value::unknown(value.ty()),
        }
    }
    (a.is_null() && b.is_null()) || plain(a) == plain(b)
}

impl Faults {
    fn object(&mut self, members: Members, prior: &Value, config: &Value, planned: &Value) {
        match (planned.is_null(), config.is_null()) {
            (true, true) => return,
            (true, false) => return self.add("planned for absence but config wants existence"),
            (false, true) => return self.add("planned for existence but config wants absence"),
            (false, false) => {}
        }
        for name in members.attributes.keys().chain(members.blocks.keys()) {
            let (prior, config, planned) = (member(prior, name), member(config, name), member(planned, name));
            self.within(Step::Attribute(name.clone()), |faults| {
                match (members.attributes.get(name), members.inside(name)) {
                    (Some(attribute), inside) => {
                        faults.attribute(attribute, inside, &prior, &config, &planned)
                    }
                    (None, Some((nesting, inner))) => {
                        faults.blocks(nesting, inner, &prior, &config, &planned)
                    }
                    (None, None) => {}
                }
            });
        }
    }

    fn attribute(
        &mut self,
        attribute: &Attribute,
        inside: Option<(Nesting, Members)>,
        prior: &Value,
        config: &Value,
        planned: &Value,
    ) {
        let kept = alike(planned, prior) && !prior.is_null() && !config.is_null();
        let providers_choice = attribute.computed && (config.is_null() || !attribute.optional);
        if alike(planned, config) || kept || providers_choice || (attribute.write_only && planned.is_null()) {
            return;
        }
        let secret = attribute.sensitive
            || attribute.write_only
            || inside.is_some_and(|(_, inner)| inner.any(|a| a.sensitive || a.write_only));
        match inside {
            _ if config.is_null() && secret => self.add("planned value for a non-computed attribute"),
            _ if config.is_null() => {
                self.add(format_args!("planned value {planned} for a non-computed attribute"))
            }
            Some(_) if planned.is_null() => self.add("planned for absence but config wants existence"),
            Some(_) if !planned.is_known() => self.add("planned unknown value for non-computed attribute"),
            Some((nesting, inner)) if config.is_known() => {
                self.collection(nesting, inner, prior, config, planned)
            }
            _ if secret => self.add("sensitive planned value does not match config value"),
            _ if prior.is_null() => {
                self.add(format_args!("planned value {planned} does not match config value {config}"))
            }
            _ => self.add(format_args!(
                "planned value {planned} does not match config value {config} nor prior value {prior}"
            )),
        }
    }

    fn blocks(&mut self, nesting: Nesting, members: Members, prior: &Value, config: &Value, planned: &Value) {
        let single = matches!(nesting, Nesting::Single | Nesting::Group);
        match () {
            () if alike(planned, config) => {}
            () if !config.is_known() => self.add("planned a value for an unknown dynamic block"),
            () if !planned.is_known() => self.add("attribute representing nested block must not be unknown itself; set nested attribute values to unknown instead"),
            () if planned.is_null() && !single => self.add("attribute representing a collection of nested blocks must be empty to indicate no blocks, not null"),
            () if !single && planned.children().any(|block| !block.is_known()) => {
                self.add("element representing nested block must not be unknown itself; set nested attribute values to unknown instead");
            }
            // Without keys to pair them by, a set's blocks cannot be compared.
            () if nesting == Nesting::Set => {}
            () => self.collection(nesting, members, prior, config, planned),
        }
    }

    fn collection(
        &mut self,
        nesting: Nesting,
        members: Members,
        prior: &Value,
        config: &Value,
        planned: &Value,
    ) {
        let (got, wanted) = (planned.length().unwrap_or(0), config.length().unwrap_or(0));
        match nesting {
            Nesting::Single | Nesting::Group => self.object(members, prior, config, planned),
            Nesting::Set if !planned.is_wholly_known() || !config.is_wholly_known() => {
                // Members that hold unknowns may turn out equal, so such a set may shrink to one.
                let least = |set: &Value, most: usize| if set.is_wholly_known() { most } else { most.min(1) };
                if got < least(config, wanted) || wanted < least(planned, got) {
                    self.add(format_args!("count in plan ({got}) disagrees with count in config ({wanted})"));
                }
            }
            _ if got != wanted => {
                self.add(format_args!("count in plan ({got}) doesn't match count in config ({wanted})"))
            }
            Nesting::Set => {}
            Nesting::List | Nesting::Map => {
                for (step, part) in parts(planned) {
                    let (before, written) =
                        (prior.child(&step).cloned().unwrap_or_else(nothing), config.child(&step));
                    self.within(step, |faults| match written {
                        Some(written) => faults.object(members, &before, written, part),
                        None => faults.add("key from plan is not present in config"),
                    });
                }
            }
        }
    }
}
