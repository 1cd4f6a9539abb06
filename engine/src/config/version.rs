//! Version constraints, such as `>= 1.2, < 2` and `~> 1.5`.

/// Whether `version` meets all the constraints; `None` if they are malformed.
pub(super) fn allows(constraints: &str, version: &str) -> Option<bool> {
    let (version, _) = numbers(version)?;
    constraints
        .split(',')
        .try_fold(true, |so_far, constraint| Some(meets(constraint.trim(), version)? && so_far))
}

/// The three numbers, and how many of them were written.
fn numbers(text: &str) -> Option<([u64; 3], usize)> {
    let release = text.strip_prefix('v').unwrap_or(text).split(['-', '+']).next()?;
    let written: Vec<u64> = release.split('.').map(|part| part.parse().ok()).collect::<Option<_>>()?;
    Some((std::array::from_fn(|i| written.get(i).copied().unwrap_or(0)), written.len().min(3)))
}

fn meets(constraint: &str, version: [u64; 3]) -> Option<bool> {
    let (operator, text) = constraint.split_at(constraint.find(|c| !"<>=!~".contains(c))?);
    let (wanted, written) = numbers(text.trim())?;
    // A prerelease comes just before its release.
    let order = version.cmp(&wanted).then(text.contains('-').cmp(&false));
    Some(match operator {
        "" | "=" => order.is_eq(),
        "!=" => order.is_ne(),
        ">" => order.is_gt(),
        "<" => order.is_lt(),
        ">=" => order.is_ge(),
        "<=" => order.is_le(),
        "~>" => order.is_ge() && version[..written - 1] == wanted[..written - 1],
        _ => return None,
    })
}

#[test]
fn constraints_are_met_or_not() {
    let verdicts =
        [">= 1.2, < 2", "~> 1.5", "~> 1.15.0", "1.15.5", "~> 1.14.0", "!= 1.15.5", "> 2", "new", ""];
    let expected =
        [Some(true), Some(true), Some(true), Some(true), Some(false), Some(false), Some(false), None, None];
    assert_eq!(verdicts.map(|constraints| allows(constraints, "1.15.5")), expected);
}
