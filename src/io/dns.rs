//! Asks cluster DNS what clients would be told. The system resolver would hide the answer's TTL.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::time::Duration;

use jiff::SignedDuration;
use simple_dns::rdata::RData;
use simple_dns::{CLASS, Name, Packet, PacketFlag, Question, RCODE, TYPE};
use tokio::net::UdpSocket;

use crate::plan::snapshot::{Dns, DnsAnswer};

const TIMEOUT: Duration = Duration::from_millis(500);
const LONGEST_TTL: u32 = 120;

#[derive(Clone, Debug, Default)]
pub struct Resolver {
    server: Option<IpAddr>,
    /// As the search list of a pod gives it.
    pub cluster_domain: Option<String>,
}

impl Resolver {
    pub fn from_system() -> Resolver {
        let config = std::fs::read("/etc/resolv.conf")
            .ok()
            .and_then(|text| resolv_conf::Config::parse(text).ok());
        let Some(config) = config else {
            return Resolver::default();
        };
        let domain = config
            .get_search()
            .into_iter()
            .flatten()
            .find_map(|suffix| suffix.strip_prefix("svc."));
        Resolver {
            server: config.nameservers.first().map(IpAddr::from),
            cluster_domain: domain.map(str::to_owned),
        }
    }

    /// Whether `host` gives `ip`.
    pub async fn check(&self, host: &str, ip: IpAddr) -> Dns {
        let kind = if ip.is_ipv4() { TYPE::A } else { TYPE::AAAA };
        match self.ask_in_time(host, kind).await {
            Some(answer) if answer.ips.iter().eq([&ip]) => Dns::Fresh,
            Some(answer) => Dns::Stale {
                ttl: SignedDuration::from_secs(answer.ttl.into()),
            },
            None => Dns::Unknown,
        }
    }

    /// The addresses of both families. `None` if DNS did not answer.
    pub async fn look_up(&self, host: &str) -> Option<DnsAnswer> {
        let (v4, v6) = futures::join!(
            self.ask_in_time(host, TYPE::A),
            self.ask_in_time(host, TYPE::AAAA)
        );
        v4.into_iter().chain(v6).reduce(|mut all, more| {
            all.ips.extend(more.ips);
            all.ttl = all.ttl.max(more.ttl);
            all
        })
    }

    async fn ask_in_time(&self, host: &str, kind: TYPE) -> Option<DnsAnswer> {
        tokio::time::timeout(TIMEOUT, self.ask(host, kind)).await.ok()?
    }

    async fn ask(&self, host: &str, kind: TYPE) -> Option<DnsAnswer> {
        let server = self.server?;
        let any: IpAddr = if server.is_ipv4() {
            Ipv4Addr::UNSPECIFIED.into()
        } else {
            Ipv6Addr::UNSPECIFIED.into()
        };
        let socket = UdpSocket::bind((any, 0)).await.ok()?;
        socket.connect((server, 53)).await.ok()?;
        let mut query = Packet::new_query(socket.local_addr().ok()?.port());
        query.set_flags(PacketFlag::RECURSION_DESIRED);
        query.questions.push(Question::new(
            Name::new(host).ok()?,
            kind.into(),
            CLASS::IN.into(),
            false,
        ));
        socket.send(&query.build_bytes_vec().ok()?).await.ok()?;
        let mut buffer = vec![0; 1500];
        let length = socket.recv(&mut buffer).await.ok()?;
        let reply = Packet::parse(buffer.get(..length)?).ok()?;
        read(&reply).filter(|_| reply.id() == query.id())
    }
}

fn read(reply: &Packet) -> Option<DnsAnswer> {
    let address = |data: &RData| match data {
        RData::A(a) => Some(IpAddr::from(Ipv4Addr::from(a.address))),
        RData::AAAA(aaaa) => Some(Ipv6Addr::from(aaaa.address).into()),
        _ => None,
    };
    let ips = reply
        .answers
        .iter()
        .filter_map(|record| address(&record.rdata))
        .collect();
    // The lack of a name is cached too, for as long as the zone's SOA record says.
    let ttl = reply
        .answers
        .iter()
        .chain(&reply.name_servers)
        .map(|record| record.ttl)
        .max()
        .unwrap_or(0);
    matches!(reply.rcode(), RCODE::NoError | RCODE::NameError).then(|| DnsAnswer {
        ips,
        ttl: ttl.min(LONGEST_TTL),
    })
}
