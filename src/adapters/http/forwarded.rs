//! Who sent a request, by its peer and the lines of its `X-Forwarded-For`.

use std::net::{IpAddr, SocketAddr};

use crate::domain::ids::UserId;

fn is_near(address: IpAddr) -> bool {
    match address.to_canonical() {
        IpAddr::V4(address) => {
            let is_carrier_range = address.to_bits() >> 22 == 0x6440_0000 >> 22;
            address.is_loopback() || address.is_private() || address.is_link_local() || is_carrier_range
        }
        IpAddr::V6(address) => address.is_loopback() || address.is_unique_local(),
    }
}

/// The last hop outside our own network. What stands before it in the header, anyone can write.
pub fn client<'a>(peer: Option<IpAddr>, lines: impl Iterator<Item = &'a str>) -> UserId {
    let read = |hop: &str| hop.parse().or_else(|_| hop.parse::<SocketAddr>().map(|with_port| with_port.ip())).ok();
    let forwarded: Vec<_> = lines.flat_map(|line| line.split(',')).map(|hop| read(hop.trim())).collect();
    let mut hops = [peer].into_iter().chain(forwarded.into_iter().rev()).map_while(|hop| hop);
    let name = match hops.find(|hop| !is_near(*hop)).map(|hop| hop.to_canonical()) {
        // One subscriber has a whole /64.
        Some(IpAddr::V6(address)) => format!("{:x}", address.to_bits() >> 64),
        Some(address) => address.to_string(),
        None => "near".into(),
    };
    name.parse().expect("it is letters, digits and dots")
}
