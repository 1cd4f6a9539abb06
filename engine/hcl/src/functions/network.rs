//! Functions over IP networks in CIDR notation.

use std::fmt;
use std::net::{Ipv4Addr, Ipv6Addr};

use tfacc_value::{Number, Type};

use crate::call::{Call, CallError, Function, Outcome, Parameter, strings, whole_number};

pub(super) fn functions() -> Vec<Function> {
    let prefix = || Parameter::text("prefix");
    let number = Parameter::number;
    vec![
        Function::new("cidrhost", [prefix(), number("hostnum")], Type::String, host),
        Function::new("cidrnetmask", [prefix()], Type::String, netmask),
        Function::new("cidrsubnet", [prefix(), number("newbits"), number("netnum")], Type::String, subnet),
        Function::new("cidrsubnets", [prefix()], Type::list(Type::String), subnets)
            .variadic(number("newbits")),
    ]
}

#[derive(Clone, Copy)]
struct Network {
    first: u128,
    length: u32,
    /// The bits in an address.
    width: u32,
}

/// The highest number of this many bits.
fn ones(bits: u32) -> u128 {
    u128::MAX.unbounded_shr(128 - bits)
}

/// Terraform allows leading zeros, which the standard library refuses.
fn digits(text: &str, radix: u32) -> Option<u32> {
    if text.starts_with('+') { None } else { u32::from_str_radix(text, radix).ok() }
}

fn parse_v4(text: &str) -> Option<Ipv4Addr> {
    let octets: Vec<u8> =
        text.splitn(5, '.').map(|octet| digits(octet, 10)?.try_into().ok()).collect::<Option<_>>()?;
    <[u8; 4]>::try_from(octets).ok().map(Ipv4Addr::from)
}

fn parse_v6(text: &str) -> Option<Ipv6Addr> {
    let plain = |group: &str| match group {
        "" => Some(String::new()),
        _ if group.contains('.') => parse_v4(group).map(|address| address.to_string()),
        _ => digits(group, 16).map(|number| format!("{number:x}")),
    };
    text.splitn(10, ':').map(plain).collect::<Option<Vec<_>>>()?.join(":").parse().ok()
}

impl Network {
    fn parse(text: &str) -> Option<Self> {
        let (address, length) = text.split_once('/')?;
        let (address, width) = match parse_v4(address) {
            Some(address) => (address.to_bits().into(), 32),
            None => (parse_v6(address)?.to_bits(), 128),
        };
        let length = digits(length, 10).filter(|length| *length <= width)?;
        let first = address & !ones(width - length);
        // Terraform's answers for IPv4 addresses in IPv6 form are not in the network that it was given.
        Ipv6Addr::from_bits(first).to_ipv4_mapped().is_none().then_some(Self { first, length, width })
    }

    /// The number of the last host.
    fn last_host(self) -> u128 {
        ones(self.width - self.length)
    }

    fn address(self, address: u128) -> String {
        if self.width == 32 {
            Ipv4Addr::from_bits(address as u32).to_string()
        } else {
            Ipv6Addr::from_bits(address).to_string()
        }
    }
}

impl fmt::Display for Network {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.address(self.first), self.length)
    }
}

fn network(call: &Call) -> Result<Network, CallError> {
    let text = call.text(0);
    Network::parse(text).ok_or_else(|| {
        CallError::new(format_args!("invalid CIDR expression: invalid CIDR address: {text}"))
            .or_if_sensitive("invalid CIDR expression")
    })
}

/// A whole number that may be wider than 64 bits.
struct Wide {
    is_negative: bool,
    /// `None` if it does not fit in an address.
    magnitude: Option<u128>,
}

fn wide(call: &Call, position: usize) -> Result<Wide, CallError> {
    let number = call.number(position);
    let digits =
        number.abs().to_str_radix(16).ok_or_else(|| CallError::new("value must be a whole number"))?;
    Ok(Wide {
        is_negative: number.compare(&0.into()).is_lt(),
        magnitude: u128::from_str_radix(&digits, 16).ok(),
    })
}

fn host(call: &mut Call) -> Outcome {
    let network = network(call)?;
    let number = match wide(call, 1)? {
        // A negative number counts from the end.
        Wide { is_negative: true, magnitude: Some(magnitude) } => {
            network.last_host().checked_sub(magnitude - 1)
        }
        Wide { magnitude, .. } => magnitude,
    };
    let Some(number) = number.filter(|number| *number <= network.last_host()) else {
        let given = counted_from_the_end(network, call.number(1));
        let message = format!("prefix of {} does not accommodate a host numbered {given}", network.length);
        return Err(CallError::quoting(message));
    };
    Ok(network.address(network.first | number).into())
}

/// A host's number as Terraform's error shows it: a negative one has the size of the network added.
fn counted_from_the_end(network: Network, number: Number) -> Number {
    let last = Number::from_str_radix(&network.last_host().to_string(), 10);
    let added = last.and_then(|last| number.checked_add(&last)?.checked_add(&1.into()));
    added.ok().filter(|_| number.is_sign_negative()).unwrap_or(number)
}

fn netmask(call: &mut Call) -> Outcome {
    let network = network(call)?;
    if network.width != 32 {
        return Err(CallError::quoting(format_args!(
            "IPv6 addresses cannot have a netmask: {}",
            call.text(0)
        )));
    }
    Ok(network.address(ones(network.width) & !network.last_host()).into())
}

fn subnet(call: &mut Call) -> Outcome {
    let network = network(call)?;
    let added = whole_number(&call.arguments[1])?;
    let Wide { is_negative, magnitude } = wide(call, 2)?;
    let length = u32::try_from(added.saturating_add(network.length.into())).unwrap_or(u32::MAX);
    if length > network.width {
        let message = format!("insufficient address space to extend prefix of {} by {added}", network.length);
        return Err(CallError::new(message));
    }
    // Terraform does not check the number against a prefix that gets shorter.
    let bits = length.checked_sub(network.length).unwrap_or(length);
    let Some(number) = magnitude.filter(|number| !is_negative && *number <= ones(bits)) else {
        let number = call.number(2);
        let message = format!("prefix extension of {added} does not accommodate a subnet numbered {number}");
        return Err(CallError::quoting(message));
    };
    let first = network.first | number.unbounded_shl(network.width - length);
    Ok(Network { first, length, ..network }.to_string().into())
}

fn subnets(call: &mut Call) -> Outcome {
    let network = network(call).map_err(|error| error.at(0))?;
    // The next free host number. Terraform starts from the address before the network, and zero has none.
    let mut free = (network.first > 0).then_some(0u128);
    let mut taken = Vec::new();
    for (position, added) in call.arguments.iter().enumerate().skip(1) {
        let refuse = |cause: &str| CallError::argument(position, cause);
        let length = match whole_number(added).map_err(|error| error.at(position))? {
            ..1 => return Err(refuse("must extend prefix by at least one bit")),
            33.. => return Err(refuse("may not extend prefix by more than 32 bits")),
            added => network.length + added as u32,
        };
        if length > network.width {
            let family = if network.width == 32 { "IPv4" } else { "IPv6" };
            let cause =
                format!("would extend prefix to {length} bits, which is too long for an {family} address");
            return Err(refuse(&cause));
        }
        let size = ones(network.width - length) + 1;
        let start = free
            .and_then(|free| free.checked_next_multiple_of(size))
            .filter(|start| *start <= network.last_host());
        let start = start.ok_or_else(|| {
            let last = taken.last().cloned().unwrap_or_else(|| network.to_string());
            let cause = format!(
                "not enough remaining address space for a subnet with a prefix of {length} bits after {last}"
            );
            CallError::quoting(cause).at(position)
        })?;
        taken.push(Network { first: network.first | start, length, ..network }.to_string());
        free = start.checked_add(size);
    }
    Ok(strings(taken))
}
